//! Toolsets: groups of tools that a client's URL can choose between.

use enumset::{EnumSet, EnumSetType};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::VariantNames;

use crate::model::error::{Code, Error, Result};
use crate::model::name::label;

#[derive(EnumSetType, Debug, Serialize, Deserialize, JsonSchema, strum::Display, strum::EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Toolset {
    Core,
    Observe,
    Config,
    Data,
    Servers,
}

/// What a URL asked for. It only ever narrows what the scopes allow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Toolsets(Option<EnumSet<Toolset>>);

impl Toolsets {
    pub fn parse(list: &str) -> Result<Self> {
        let unknown = |name: &str| {
            Error::new(Code::InvalidToolsets, format!("`{}` is not a toolset.", label(name)))
                .next(format!("Choose from {}, or leave `toolsets` out.", Toolset::VARIANTS.join(", ")))
        };
        let chosen = list.split(',').map(|name| name.trim().parse::<Toolset>().map_err(|_| unknown(name)));
        Ok(Self(Some(chosen.collect::<Result<_>>()?)))
    }

    pub(super) fn listed(self) -> EnumSet<Toolset> {
        self.0.unwrap_or(Toolset::Core | Toolset::Observe)
    }

    pub(super) fn reachable(self) -> EnumSet<Toolset> {
        self.0.unwrap_or(EnumSet::all())
    }
}
