//! The people of an organization and their roles.

use schemars::JsonSchema;
use serde::Deserialize;

use super::service::Accounts;
use crate::model::access::{Caller, Member, Right, Role, User, Via};
use crate::model::audit::AuditRow;
use crate::model::error::{Code, Error, Result, ensure};
use crate::model::id::UserId;
use crate::model::secret::Secret;

const WHY_A_PERSON: &str = "roles decide what every credential may do.";

#[derive(Deserialize, JsonSchema)]
pub struct NewMember {
    /// An email address, or any other name to sign in with.
    pub login: String,
    pub role: Role,
    /// Limits a developer or viewer to these projects.
    #[serde(default)]
    pub projects: Vec<String>,
}

impl Accounts {
    pub async fn members(&self, caller: &Caller) -> Result<Vec<Member>> {
        authorize(caller, Role::Viewer)?;
        self.store.members(caller.org).await
    }

    /// Gives the secret of a one-time link, unless the person already has an account.
    pub async fn add_member(&self, caller: &Caller, new: &NewMember) -> Result<(Member, Option<Secret>)> {
        authorize(caller, new.role)?;
        let login = login(&new.login)?;
        let mut tx = self.store.write().await?;
        let existing = self.store.user_named(&login).await?;
        let mut is_new = existing.is_none();
        if let Some(user) = &existing {
            let memberships = self.store.memberships(user.id).await?;
            is_new = memberships.is_empty();
            // Otherwise an admin of one organization could plant an account for another to adopt.
            if memberships.iter().any(|member| member.org == caller.org || caller.via != Via::Operator) {
                return Err(Error::new(Code::AlreadyExists, format!("`{login}` already has an account.")).next(
                    "Change their role instead. Only the operator can add one person to several organizations.",
                ));
            }
        }
        let user = existing.unwrap_or(User { id: UserId::generate(), login, password_hash: None });
        let member = self.describe(caller, user.id, &user.login, new)?;
        let mut link = None;
        if is_new {
            tx.save_user(&User { password_hash: None, ..user }).await?;
            link = Some(Self::new_link(&mut tx, member.user).await?);
        }
        tx.save_member(&member).await?;
        self.commit(tx, row(caller, "member.added", &member)).await.map(|()| (member, link))
    }

    pub async fn update_member(&self, caller: &Caller, new: &NewMember) -> Result<Member> {
        authorize(caller, new.role)?;
        let mut tx = self.store.write().await?;
        let before = self.editable(caller, &new.login, Some(new.role)).await?;
        let member = self.describe(caller, before.user, &before.login, new)?;
        tx.save_member(&member).await?;
        self.commit(tx, row(caller, "member.updated", &member)).await.map(|()| member)
    }

    /// Their tokens and grants are revoked, so that none returns if they do.
    pub async fn remove_member(&self, caller: &Caller, login: &str) -> Result<Member> {
        authorize(caller, Role::Viewer)?;
        let mut tx = self.store.write().await?;
        let member = self.editable(caller, login, None).await?;
        for issued in
            self.store.credentials(caller.org).await?.into_iter().filter(|issued| issued.creator == member.user)
        {
            Self::withdraw(&mut tx, issued).await?;
        }
        tx.delete_keys_of(member.user.number()).await?;
        tx.delete_member(member.org, member.user).await?;
        self.commit(tx, row(caller, "member.removed", &member)).await.map(|()| member)
    }

    /// The member, if the caller may give them the role `next`, or remove them.
    async fn editable(&self, caller: &Caller, name: &str, next: Option<Role>) -> Result<Member> {
        let (name, members) = (login(name)?, self.store.members(caller.org).await?);
        let member = members
            .iter()
            .find(|member| member.login == name)
            .ok_or_else(|| Error::not_found(format_args!("The person `{name}`")))?;
        authorize(caller, member.role)?;
        let has_other_owner = members.iter().any(|other| other.role == Role::Owner && other.user != member.user);
        ensure!(
            has_other_owner || next == Some(Role::Owner),
            "An organization needs an owner. Make someone else one first."
        );
        Ok(member.clone())
    }

    fn describe(&self, caller: &Caller, user: UserId, login: &str, new: &NewMember) -> Result<Member> {
        ensure!(new.projects.is_empty() || !new.role.administers(), "An {} cannot be limited to projects.", new.role);
        Ok(Member {
            org: caller.org,
            user,
            login: login.into(),
            role: new.role,
            projects: self.select_projects(caller, &new.projects)?,
        })
    }
}

pub(super) fn login(text: &str) -> Result<String> {
    let login = text.trim().to_ascii_lowercase();
    let is_plain = login.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"@._+-'".contains(&byte));
    ensure!(
        is_plain && (1..=254).contains(&login.len()),
        "A login is an email address, or a name of letters, digits, `.`, `_` and `-`."
    );
    Ok(login)
}

fn authorize(caller: &Caller, touching: Role) -> Result<()> {
    caller.require_person(WHY_A_PERSON)?;
    caller.require(Right::Administer)?;
    if touching > caller.role {
        return Err(Error::new(Code::Forbidden, "Only an owner can add, change or remove an owner."));
    }
    Ok(())
}

fn row(caller: &Caller, action: &'static str, member: &Member) -> AuditRow {
    let limit = if member.projects.is_limited() { ", limited to projects" } else { "" };
    AuditRow::by(caller, action).target(&member.login).summary(format!("{}{limit}", member.role))
}
