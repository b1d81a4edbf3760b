//! Headless Chromium, driven over the pipes of its DevTools protocol.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::eventually;

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
    --disable-background-networking --disable-component-update --remote-debugging-pipe \
    --window-size=1280,900";

/// One tab.
pub struct Browser {
    child: Child,
    answers: BufReader<ChildStdout>,
    session: Option<Value>,
    calls: u64,
    _profile: TempDir,
}

impl Browser {
    /// Opens a file and waits until it has loaded.
    pub fn open(page: &Path) -> Self {
        let profile = tempfile::tempdir().unwrap();
        let mut child = Command::new("sh")
            .args([
                "-c",
                r#"exec timeout 300 chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#,
                "sh",
            ])
            .args(FLAGS.split(' '))
            .args(rustix::process::geteuid().is_root().then_some("--no-sandbox"))
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap());
        let mut browser = Self { child, answers, session: None, calls: 0, _profile: profile };
        let tab = browser
            .call("Target.createTarget", json!({ "url": format!("file://{}", page.display()) }));
        let attached = browser
            .call("Target.attachToTarget", json!({ "targetId": tab["targetId"], "flatten": true }));
        browser.session = Some(attached["sessionId"].clone());
        let loaded = "location.protocol == 'file:' && document.readyState == 'complete'";
        eventually("the page has loaded", || browser.eval(loaded) == true);
        browser
    }

    /// The value of a JavaScript expression.
    pub fn eval(&mut self, expression: &str) -> Value {
        let answer = self
            .call("Runtime.evaluate", json!({ "expression": expression, "returnByValue": true }));
        assert!(answer["exceptionDetails"].is_null(), "{expression}: {answer}");
        answer["result"]["value"].clone()
    }

    /// The number of elements that match a selector.
    pub fn count(&mut self, selector: &str) -> u64 {
        self.eval(&format!("document.querySelectorAll({selector:?}).length")).as_u64().unwrap()
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut request = json!({ "id": self.calls, "method": method, "params": params });
        self.session.iter().for_each(|session| request["sessionId"] = session.clone());
        self.child.stdin.as_ref().unwrap().write_all(format!("{request}\0").as_bytes()).unwrap();
        loop {
            let mut message = Vec::new();
            self.answers.read_until(0, &mut message).unwrap();
            let message = message.strip_suffix(b"\0").expect("chromium is not running");
            let answer: Value = serde_json::from_slice(message).unwrap();
            if answer["id"] == self.calls {
                return answer["result"].clone();
            }
        }
    }
}

/// Chromium ends when its pipe is closed, which waiting does.
impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.child.wait();
    }
}
