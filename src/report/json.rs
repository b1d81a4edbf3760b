//! A job as JSON, for scripts. Sizes are bytes, and times are milliseconds.

use serde_json::{Value, json};

use super::words::date;
use super::{Attempt, Failure, Host, Part, Record, advise};
use crate::driver::{Progress, Running};

/// What a list shows of a job.
pub fn brief_json(record: &Record) -> Value {
    let job = &record.submitted;
    json!({
        "job": job.job.to_string(),
        "name": job.name,
        "state": record.state.name(),
        "started": date(job.job.submitted),
        "elapsed_ms": record.elapsed,
        "host": job.host,
        "folder": job.folder,
        "outline": job.outline,
        "output": job.output,
        "error": record.state.error(),
        "kept_bytes": record.kept,
    })
}

/// All that is known of a job.
pub fn full_json(record: &Record) -> Value {
    let advice = advise(record).into_iter().map(|it| json!({ "cause": it.cause, "text": it.text }));
    let mut all = brief_json(record);
    all["replay"] = json!(record.replay.as_deref().map(str::trim_end));
    all["progress"] = json!(record.progress.as_ref().map(progress));
    all["advice"] = advice.collect();
    all["failures"] = record.failures().iter().map(failure).collect();
    all["hosts"] = record.hosts.iter().map(host).collect();
    all["partitions"] = record.parts().iter().map(part).collect();
    all["attempts"] = record.attempts.iter().map(|it| attempt(record, it)).collect();
    all["counters"] = json!(record.counters);
    all
}

fn progress(progress: &Progress) -> Value {
    let running = |Running { attempt, activity, .. }: &Running| json!({ "attempt": attempt.to_string(), "bytes_done": activity.consumed, "status": activity.status });
    json!({
        "map": progress.maps,
        "shuffle": progress.shuffle,
        "reduce": progress.reduces,
        "workers": progress.workers,
        "retries": progress.retries,
        "running": Value::from_iter(progress.running.iter().map(running)),
    })
}

fn failure(Failure { trouble, attempts }: &Failure) -> Value {
    let command = trouble.command.as_ref();
    json!({
        "cause": trouble.headline(),
        "stderr": command.map(|command| &command.stderr),
        "hint": command.and_then(|command| command.advice.as_ref()),
        "attempts": Value::from_iter(attempts.iter().map(|attempt| attempt.id.to_string())),
    })
}

fn host(Host { name, slots, memory, scratch, trouble }: &Host) -> Value {
    json!({ "host": name, "slots": slots, "memory": memory, "scratch": scratch, "trouble": trouble })
}

fn part(Part { number, bytes, records, heavy, time }: &Part) -> Value {
    json!({ "partition": number, "bytes": bytes, "records": records, "heavy_keys": heavy, "time_ms": time })
}

fn attempt(record: &Record, attempt: &Attempt) -> Value {
    json!({
        "attempt": attempt.id.to_string(),
        "host": record.hosts[attempt.host].name,
        "result": attempt.result(),
        "start_ms": attempt.start,
        "copied_ms": attempt.copied,
        "end_ms": attempt.end,
        "bytes": attempt.bytes,
        "in_command_ms": attempt.awaited,
    })
}
