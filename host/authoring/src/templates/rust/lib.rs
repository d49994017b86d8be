use loopx_sdk::prelude::*;

/// Checks measurements against a limit.
#[derive(Deserialize, JsonSchema)]
struct Settings {
    /// Values from here on fail; 100 unless given.
    limit: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Command {
    /// Judges a measurement, and records the verdict.
    Check {
        /// What was measured.
        name: Token,
        /// The measurement.
        value: f64,
    },
    /// Counts the recorded checks.
    Count,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Check {
    name: Token,
    value: f64,
    verdict: String,
}

impl Row for Check {
    const COLLECTION: &str = "checks";
    const SCHEMA: &str = "check_v0";
    const KEY: &[Key] = &[Key::field("name")];
}

const RECORD: Action = Action::new("record_check", "Record a verdict").writes(&[Check::COLLECTION]);

impl Pack for Settings {
    const NAME: &str = "pack_name";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    const ROWS: &[RowType] = &[RowType::of::<Check>()];
    const ACTIONS: &[Action] = &[RECORD];
    type Command = Command;

    fn command(&self, command: Command, cx: &Context) -> Result<Reply> {
        match command {
            Command::Check { name, value } => {
                let limit = self.limit.unwrap_or(100.0);
                let verdict = if value < limit { "pass" } else { "fail" };
                let check = Check {
                    name,
                    value,
                    verdict: verdict.into(),
                };
                Ok(Reply::new(&json!({"verdict": verdict}))?.with(RECORD.put(&check)?))
            }
            Command::Count => Reply::new(&json!({"checks": cx.rows::<Check>().count()?})),
        }
    }
}

loopx_sdk::export!(Settings);
