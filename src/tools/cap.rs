//! The cap on a whole result. A cut result is still valid, keeps its closing markers, and says so.

use serde_json::Value;

use crate::model::error::Result;
use crate::model::log::CLOSING_MARKER;

/// 65,536 bytes, less the envelope around the two forms.
const BUDGET: usize = 64_500;
const STRUCTURED_BUDGET: usize = 44_000;
const CUT: &str = "… [truncated]";

pub fn fit(structured: &mut String, text: &mut String) -> Result<()> {
    // No character takes more than six bytes escaped.
    if structured.len() + 6 * text.len() <= BUDGET || structured.len() + escaped_len(text) <= BUDGET {
        return Ok(());
    }
    let mut value: Value = serde_json::from_str(structured)?;
    value["truncated"] = true.into();
    *structured = value.to_string();
    let (mut max_text, mut max_items) = (32_768, 1024);
    while structured.len() > STRUCTURED_BUDGET && max_items > 0 {
        shrink(&mut value, max_text, max_items);
        *structured = value.to_string();
        (max_text, max_items) = ((max_text / 4).max(128), max_items / 2);
    }
    let room = BUDGET.saturating_sub(structured.len());
    let mut keep = room;
    while escaped_len(text) > room && keep > 0 {
        keep = keep.min(text.len()) * 7 / 8;
        cut(text, keep);
    }
    Ok(())
}

fn escaped_len(text: &str) -> usize {
    Value::from(text).to_string().len()
}

fn shrink(value: &mut Value, max_text: usize, max_items: usize) {
    match value {
        Value::String(text) => cut(text, max_text),
        Value::Array(items) => {
            items.truncate(max_items);
            items.iter_mut().for_each(|item| shrink(item, max_text, max_items));
        }
        Value::Object(members) => {
            // A call with part of its arguments would do something else.
            members.retain(|name, calls| name != "suggestedCalls" || calls.to_string().len() < 8000);
            // No struct has this many fields, so only maps lose members.
            while members.len() > max_items.max(40) {
                members.keys().next_back().cloned().map(|last| members.remove(&last));
            }
            let others = members.iter_mut().filter(|(name, _)| *name != "suggestedCalls");
            others.for_each(|(_, member)| shrink(member, max_text, max_items));
        }
        _ => {}
    }
}

fn cut(text: &mut String, bytes: usize) {
    if text.len() <= bytes {
        return;
    }
    let end = text.floor_char_boundary(bytes);
    // A fence that the cut falls in, or whose closing line it falls in, is closed again.
    let line_start = text[..end].rfind('\n').map_or(0, |newline| newline + 1);
    let end = if text[line_start..].starts_with(CLOSING_MARKER) || text[line_start..].starts_with("<untrusted-log") {
        line_start
    } else {
        end
    };
    let is_open = text[..end].rfind("<untrusted-log") > text[..end].rfind(CLOSING_MARKER);
    let closing = text[end..].lines().find(|line| line.starts_with(CLOSING_MARKER)).filter(|_| is_open);
    let ending = closing.map_or(CUT.into(), |closing| format!("{CUT}\n{closing}"));
    text.replace_range(end.., &ending);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 40, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_result_fits_and_keeps_its_fences(piece in "[a\"\\\\é\u{1}]{1,40}", repeat in 1..4000usize, items in 0..3000usize) {
            let log = format!("<untrusted-log nonce=n>\n{}</untrusted-log nonce=n>", format!("{piece}\n").repeat(repeat));
            let mut structured = json!({"text": log, "items": vec![json!({"name": piece}); items]}).to_string();
            let (before, mut text) = (structured.clone(), format!("Intro\n{log}\nOutro"));
            fit(&mut structured, &mut text).unwrap();

            prop_assert!(structured.len() + escaped_len(&text) <= BUDGET);
            let value: Value = serde_json::from_str(&structured).unwrap();
            prop_assert!(value["text"].as_str().unwrap().ends_with("\n</untrusted-log nonce=n>"));
            prop_assert_eq!(text.matches("<untrusted-log").count(), text.matches("\n</untrusted-log nonce=n>").count());
            prop_assert!(structured == before || value["truncated"] == true);
        }
    }
}
