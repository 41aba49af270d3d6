//! From a bearer secret to a credential with its present rights.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use sha2::{Digest, Sha256};

use super::service::{Accounts, Cached};
use crate::model::access::{Caller, Credential, Key, Kind, Member, Resource};
use crate::model::error::{Code, Error, Result};
use crate::model::id::CredentialId;
use crate::model::time::Timestamp;

/// Past this many, stale entries are swept out.
const CACHED_BEARERS: usize = 20_000;

pub struct Bearer {
    pub credential: Arc<Credential>,
    /// Where it may be used.
    pub resource: Resource,
}

impl Accounts {
    pub async fn authenticate(&self, secret: &str) -> Result<Bearer> {
        let (digest, epoch, now) =
            (<[u8; 32]>::from(Sha256::digest(secret)), self.epoch.load(Ordering::SeqCst), Instant::now());
        if let Some(cached) =
            self.bearers.get(&digest).filter(|cached| cached.epoch == epoch && now < cached.fresh_until)
        {
            return Ok(Bearer { credential: cached.credential.clone(), resource: cached.resource });
        }
        Box::pin(async move {
            let (id, resource, expires_at) = match self.store.key(secret).await? {
                Some((Key::Token(id), expires_at)) => (id, Resource::Both, expires_at),
                Some((Key::Access { grant, resource }, expires_at)) => (grant, resource, expires_at),
                _ => return Err(invalid()),
            };
            let credential = Arc::new(self.load(id).await?.ok_or_else(invalid)?);
            if self.bearers.len() >= CACHED_BEARERS {
                self.bearers.retain(|_, cached| now < cached.fresh_until);
            }
            // Dated from before the read, so that a change made during it is not missed for longer.
            let fresh_until = now + Self::CACHED_FOR.min(expires_at.since(Timestamp::now()));
            self.bearers.insert(digest, Cached { credential: credential.clone(), resource, epoch, fresh_until });
            Ok(Bearer { credential, resource })
        })
        .await
    }

    /// For a call that has waited: it must not go on with rights that were taken away meanwhile.
    pub async fn confirm_unchanged(&self, caller: &Caller) -> Result<()> {
        if caller.kind == Kind::Person {
            return Ok(());
        }
        let now = self.load(caller.id).await?.ok_or_else(invalid)?;
        if (Credential { expires_at: caller.expires_at, ..now }) != *caller.credential {
            return Err(Error::new(Code::Forbidden, "This credential's access changed while the call waited.")
                .next("Repeat the call."));
        }
        Ok(())
    }

    pub(super) async fn load(&self, id: CredentialId) -> Result<Option<Credential>> {
        let Some(issued) = self.store.credential(id).await?.filter(|issued| issued.is_live(Timestamp::now())) else {
            return Ok(None);
        };
        let Some(creator) = self.store.member(issued.org, issued.creator).await? else { return Ok(None) };
        self.know_organization(&creator).await?;
        Ok(Some(Credential::issued(issued, &creator)))
    }

    pub(super) async fn know_organization(&self, member: &Member) -> Result<()> {
        let is_known = self.store.estate().organization(member.org).is_ok();
        if is_known { Ok(()) } else { self.store.reload_organizations().await }
    }
}

fn invalid() -> Error {
    Error::new(Code::Unauthenticated, "The token is unknown, expired or revoked.")
        .next("Ask a person for a new one, or authorize again.")
}
