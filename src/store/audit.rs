//! Rows of the audit log.

use std::sync::LazyLock;

use sqlx::{AssertSqlSafe, Row, SqlSafeStr, SqlStr};

use super::database::{Store, Tx};
use super::sql::{Statement, sql};
use crate::model::audit::{AuditRow, TOOL_CALL};
use crate::model::error::Result;
use crate::model::id::{AuditId, CredentialId, OrgId, ProjectId, ServiceId};
use crate::model::time::Timestamp;

const COLUMNS: usize = 7;
/// Statements insert 1, 2, 4, … rows, so that a few prepared ones serve a batch of any size.
const LARGEST_POWER: u32 = 6;

static INSERTS: LazyLock<Vec<SqlStr>> = LazyLock::new(|| {
    let row =
        |row: usize| (1..=COLUMNS).map(|column| format!("${}", row * COLUMNS + column)).collect::<Vec<_>>().join(",");
    let insert = |power: u32| {
        let rows = (0..1usize << power).map(row).collect::<Vec<_>>().join("),(");
        // Writing a row again replaces it, which is how a folded row's count rises.
        format!(
            "INSERT INTO audit (id, org_id, project_id, service_id, credential_id, action, document) VALUES ({rows})
            ON CONFLICT (id) DO UPDATE SET document = excluded.document"
        )
    };
    (0..=LARGEST_POWER).map(|power| AssertSqlSafe(insert(power)).into_sql_str()).collect()
});

#[derive(Clone, Default)]
pub struct AuditFilter {
    pub project: Option<ProjectId>,
    pub service: Option<ServiceId>,
    pub credential: Option<CredentialId>,
    /// An action, or the start of one.
    pub action: String,
    pub since: Option<Timestamp>,
    pub without_calls: bool,
}

impl Store {
    /// Newest first.
    pub async fn audit_rows(
        &self,
        org: OrgId,
        filter: &AuditFilter,
        before: Option<AuditId>,
        limit: usize,
    ) -> Result<Vec<AuditRow>> {
        macro_rules! select {
            ($also:literal) => {
                concat!(
                    "SELECT document FROM audit WHERE org_id = $1 AND id >= $2 AND id < $3 ", $also,
                    " AND ($4 = 0 OR project_id = $4) AND ($5 = 0 OR service_id = $5) AND ($6 = 0 OR credential_id = $6)",
                    " AND substr(action, 1, length($7)) = $7 ORDER BY id DESC LIMIT $8"
                )
            };
        }
        // Saying so in the statement's own text is what lets it use the index that leaves calls out.
        let without_calls = filter.without_calls || !TOOL_CALL.starts_with(&filter.action);
        let text = if without_calls { select!("AND action <> 'mcp.tool_call'") } else { select!("") };
        let (since, before) = (filter.since.map(AuditId::first_at), before.map_or(i64::MAX, AuditId::number));
        let statement =
            sql!(text, org, since, before, filter.project, filter.service, filter.credential, &filter.action, limit);
        self.rows(statement).await?.iter().map(|row| Ok(serde_json::from_str(row.try_get("document")?)?)).collect()
    }
}

impl Tx {
    pub async fn audit(&mut self, row: AuditRow) -> Result<()> {
        self.audit_all(&[row]).await
    }

    pub async fn audit_all(&mut self, mut rows: &[AuditRow]) -> Result<()> {
        while let Some(power) = rows.len().checked_ilog2().map(|power| power.min(LARGEST_POWER)) {
            let (chunk, rest) = rows.split_at(1 << power);
            let mut statement = Statement::new(INSERTS[power as usize].clone());
            for row in chunk {
                statement.bind(row.id);
                statement.bind(row.organization);
                statement.bind(row.project);
                statement.bind(row.service);
                statement.bind(row.actor.credential);
                statement.bind(&*row.action);
                statement.bind(serde_json::to_string(row)?);
            }
            self.run(statement).await?;
            rows = rest;
        }
        Ok(())
    }
}
