//! `tools/call`: its rate limit, its audit row, and its result on the wire.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use axum::http::StatusCode;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::elicit;
use super::exchange::{Answered, Exchange};
use super::fault::{Fault, INVALID_PARAMS};
use super::wire::{self, Params};
use crate::actors::AuditLog;
use crate::control::Progress;
use crate::model::audit::{AuditRow, TOOL_CALL, trace_id};
use crate::model::name::label;
use crate::tools::{Answers, Rendered, Request, ToolCall, ToolReply};

/// Writes the call's row however the call ends, a client that hangs up included.
struct Audited<'a> {
    log: &'a AuditLog,
    row: Option<AuditRow>,
    started: Instant,
}

impl Drop for Audited<'_> {
    fn drop(&mut self) {
        let duration_micros = self.started.elapsed().as_micros().try_into().ok();
        self.row.take().into_iter().for_each(|row| self.log.record(AuditRow { duration_micros, ..row }));
    }
}

impl Audited<'_> {
    fn note(&mut self, outcome: &'static str, arguments: Option<serde_json::Map<String, Value>>) {
        if let Some(row) = &mut self.row {
            (row.outcome, row.arguments) = (Some(outcome.into()), arguments);
        }
    }
}

pub async fn call(
    exchange: &Exchange,
    id: &RawValue,
    tool: Option<&'static str>,
    params: &mut Params,
    traceparent: Option<String>,
) -> Result<Answered, Fault> {
    let (control, started) = (&exchange.shared.control, Instant::now());
    let row = AuditRow::by(&exchange.caller, TOOL_CALL);
    if let Err(refusal) = control.admit(&exchange.caller).await {
        return Ok(encode(exchange, id, Rendered::failure(refusal, row.id)));
    }
    let request = Request {
        toolsets: exchange.toolsets,
        progress: params.meta.progress_token.take().and_then(|token| progress(exchange, token)),
        traceparent,
        ..Request::new(exchange.caller.clone(), row.id, started)
    };
    let trace_id = request.traceparent.as_deref().and_then(trace_id);
    let row = AuditRow { tool: tool.map(Into::into), outcome: Some("abandoned".into()), trace_id, ..row };
    let mut audited = Audited { log: &control.audit, row: Some(row), started };
    let Some(name) = tool else {
        audited.note("unknown_tool", None);
        let why = format!(
            "There is no tool `{}`. find_operation finds what there is.",
            label(params.name.as_deref().unwrap_or_default())
        );
        return Err(Fault::new(StatusCode::OK, INVALID_PARAMS, why));
    };

    let can_be_asked = exchange.session.is_none() || exchange.outbox.is_some();
    let elicitation = if can_be_asked { exchange.elicitation } else { Default::default() };
    let mut call = ToolCall { request, name, arguments: params.arguments.take(), elicitation, answers: None };
    if let (Some(state), None) = (params.request_state.take(), &exchange.session) {
        let answers = elicit::resume(exchange, &call, &state, params.input_responses.take().unwrap_or_default());
        call.answers = Some(answers.inspect_err(|_| audited.note("invalid_request_state", None))?);
    } else {
        call.answers = params.input_responses.take().map(|given| Answers { state: String::new(), given });
    }
    let mut rendered = loop {
        // Only a client that can be asked something may need the call a second time.
        let again = (elicitation.form || elicitation.url).then(|| Box::new(call.clone()));
        let ToolReply { rendered, ask } = exchange.toolbox.clone().call(call).await;
        let (Some(ask), Some(again)) = (ask, again) else { break rendered };
        let Some(session) = &exchange.session else {
            audited.note("input_required", rendered.logged);
            return Ok(elicit::input_required(exchange, id, &again, &ask)?.into());
        };
        let Some(answers) = Box::pin(elicit::ask_in_stream(exchange, session, ask)).await else { break rendered };
        Box::pin(control.accounts.confirm_unchanged(&exchange.caller)).await?;
        call = ToolCall { answers: Some(answers), ..*again };
    };
    audited.note(rendered.error.as_ref().map_or("ok", |error| error.code().into()), rendered.logged.take());
    Ok(encode(exchange, id, rendered))
}

fn progress(exchange: &Exchange, token: Value) -> Option<Progress> {
    let (outbox, count) = (exchange.outbox.clone()?, AtomicU64::new(0));
    Some(Arc::new(move |message| {
        let params =
            json!({"progressToken": token, "progress": count.fetch_add(1, Ordering::Relaxed) + 1, "message": message});
        outbox
            .send(
                json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": params})
                    .to_string()
                    .into_bytes(),
            )
            .ok();
    }))
}

fn encode(exchange: &Exchange, id: &RawValue, Rendered { structured, text, error, .. }: Rendered) -> Answered {
    let body = wire::result(id, exchange.kind("complete"), structured.len() + text.len() * 5 / 4, |out| {
        wire::push(out, &[r#""content":[{"type":"text","text":"#]);
        serde_json::to_writer(&mut *out, &text).ok();
        wire::push(
            out,
            &[
                r#"}],"structuredContent":"#,
                &structured,
                r#","isError":"#,
                if error.is_some() { "true" } else { "false" },
            ],
        );
    });
    Answered { body, error }
}
