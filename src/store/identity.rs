//! Rows of people, memberships, credentials, their bearer keys, and OAuth clients.

use sqlx::Row;

use super::database::{Store, Tx};
use super::sql::sql;
use super::vault::Vault;
use crate::model::access::{Issued, Key, Member, OAuthClient, User};
use crate::model::error::Result;
use crate::model::id::{CredentialId, OrgId, UserId};
use crate::model::time::Timestamp;

impl Store {
    pub async fn user(&self, id: UserId) -> Result<Option<User>> {
        self.first(sql!("SELECT sealed FROM users WHERE id = $1", id)).await
    }

    pub async fn user_named(&self, login: &str) -> Result<Option<User>> {
        self.first(sql!("SELECT sealed FROM users WHERE login = $1", login)).await
    }

    pub async fn member(&self, org: OrgId, user: UserId) -> Result<Option<Member>> {
        self.first(sql!("SELECT sealed FROM members WHERE org_id = $1 AND user_id = $2", org, user)).await
    }

    pub async fn members(&self, org: OrgId) -> Result<Vec<Member>> {
        self.all(sql!("SELECT sealed FROM members WHERE org_id = $1 ORDER BY user_id", org)).await
    }

    pub async fn memberships(&self, user: UserId) -> Result<Vec<Member>> {
        self.all(sql!("SELECT sealed FROM members WHERE user_id = $1 ORDER BY org_id", user)).await
    }

    pub async fn credential(&self, id: CredentialId) -> Result<Option<Issued>> {
        self.first(sql!("SELECT sealed FROM credentials WHERE id = $1", id)).await
    }

    pub async fn credentials(&self, org: OrgId) -> Result<Vec<Issued>> {
        self.all(sql!("SELECT sealed FROM credentials WHERE org_id = $1 ORDER BY id", org)).await
    }

    /// What an unexpired bearer secret opens, and until when.
    pub async fn key(&self, secret: &str) -> Result<Option<(Key, Timestamp)>> {
        let text = "SELECT expires_at, sealed FROM keys WHERE digest = $1 AND expires_at > $2";
        let row = self.rows(sql!(text, Vault::digest(secret), Timestamp::now())).await?.pop();
        row.map(|row| Ok((self.unseal(&row)?, Timestamp::from_millis(row.try_get("expires_at")?)))).transpose()
    }

    pub async fn oauth_client(&self, id: &str) -> Result<Option<OAuthClient>> {
        self.first(sql!("SELECT sealed FROM oauth_clients WHERE id = $1 AND expires_at > $2", id, Timestamp::now()))
            .await
    }
}

impl Tx {
    pub async fn save_user(&mut self, user: &User) -> Result<()> {
        let text = "INSERT INTO users (id, login, sealed) VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET sealed = excluded.sealed";
        self.run(sql!(text, user.id, &user.login, self.vault().seal(user)?)).await.map(drop)
    }

    pub async fn save_member(&mut self, member: &Member) -> Result<()> {
        let text = "INSERT INTO members (org_id, user_id, sealed) VALUES ($1, $2, $3)
            ON CONFLICT (user_id, org_id) DO UPDATE SET sealed = excluded.sealed";
        self.run(sql!(text, member.org, member.user, self.vault().seal(member)?)).await.map(drop)
    }

    pub async fn delete_member(&mut self, org: OrgId, user: UserId) -> Result<()> {
        self.run(sql!("DELETE FROM members WHERE org_id = $1 AND user_id = $2", org, user)).await.map(drop)
    }

    pub async fn save_credential(&mut self, issued: &Issued) -> Result<()> {
        let text = "INSERT INTO credentials (id, org_id, sealed) VALUES ($1, $2, $3)
            ON CONFLICT (id) DO UPDATE SET sealed = excluded.sealed";
        self.run(sql!(text, issued.id, issued.org, self.vault().seal(issued)?)).await.map(drop)
    }

    pub async fn save_key(&mut self, secret: &str, key: &Key, expires_at: Option<Timestamp>) -> Result<()> {
        let text = "INSERT INTO keys (digest, owner_id, expires_at, sealed) VALUES ($1, $2, $3, $4)
            ON CONFLICT (digest) DO UPDATE SET sealed = excluded.sealed";
        let expires_at = expires_at.map_or(i64::MAX, Timestamp::millis);
        self.run(sql!(text, Vault::digest(secret), key.owner(), expires_at, self.vault().seal(key)?)).await.map(drop)
    }

    pub async fn delete_key(&mut self, secret: &str) -> Result<()> {
        self.run(sql!("DELETE FROM keys WHERE digest = $1", Vault::digest(secret))).await.map(drop)
    }

    /// `owner` is as [`Key::owner`] gives it.
    pub async fn delete_keys_of(&mut self, owner: i64) -> Result<()> {
        self.run(sql!("DELETE FROM keys WHERE owner_id = $1", owner)).await.map(drop)
    }

    /// A client with an expiry is one that nobody has granted anything yet. Only the newest of those are
    /// kept, since anyone may register.
    pub async fn save_oauth_client(&mut self, client: &OAuthClient, expires_at: Option<Timestamp>) -> Result<()> {
        let text = "INSERT INTO oauth_clients (id, expires_at, sealed) VALUES ($1, $2, $3)
            ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at, sealed = excluded.sealed";
        self.run(sql!(text, &client.id, expires_at.map_or(i64::MAX, Timestamp::millis), self.vault().seal(client)?))
            .await?;
        let text = "DELETE FROM oauth_clients WHERE expires_at <
            (SELECT expires_at FROM oauth_clients WHERE expires_at < $1 ORDER BY expires_at DESC LIMIT 1 OFFSET 1000)";
        self.run(sql!(text, i64::MAX)).await.map(drop)
    }
}
