//! A simulated week with nobody watching.

use super::*;

const TODOS: usize = 200;
/// It fails the first try of every seventh todo, and asks a question on every twenty-fifth.
const FLAKY: &str = r#"
n=${LOOPX_TODO_ID#todo-} tries=$(grep -cx $LOOPX_TODO_ID $OUTSIDE/runs)
[ $((n % 7)) = 0 ] && [ $tries = 1 ] && exit 1
if [ $((n % 25)) = 0 ] && [ ! -e $OUTSIDE/decided-$LOOPX_TODO_ID ]; then
  echo '{"result_kind": "user_action_required", "summary": "May I?"}'
  exit
fi
mkdir -p out; echo $LOOPX_TODO_ID > out/$LOOPX_TODO_ID
"#;

impl Worker {
    /// The memory that it has allocated, in KiB.
    fn heap(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id())).unwrap();
        let line = status
            .lines()
            .find_map(|line| line.strip_prefix("RssAnon:"))
            .unwrap();
        line.trim_end_matches("kB").trim().parse().unwrap()
    }
}

/// Approves the gates that have been open for a day.
fn decide_late(site: &Site) {
    for gate in items(&site.ok("gate list --decided 0")["gates"]) {
        if text(&gate["opened_at"])
            .parse::<Time>()
            .unwrap()
            .plus_seconds(DAY)
            <= site.now()
        {
            site.write(&format!("../decided-{}", text(&gate["todo_id"])), "");
            site.ok(&format!(
                "gate approve --gate-id {} --as-owner",
                text(&gate["gate_id"])
            ));
        }
    }
}

#[test]
fn every_todo_ends_once_and_every_event_is_told_once() {
    let site = Site::with(
        &REGISTRY.replace(
            "    executor:",
            "    quota: {slots: 35, window_hours: 24}\n    executor:",
        ),
        FLAKY,
    );
    site.add_todos(TODOS);
    let (start, channel, aside) = (
        site.now(),
        site.root.join("../box"),
        site.root.join("../box.down"),
    );
    let (mut worker, mut kills, mut heaps) = (site.work("--parallel 2"), 0, Vec::new());
    let mut full_days = 0;
    for day in 1..=7 {
        if day == 3 {
            fs::rename(&channel, &aside).unwrap();
            fs::write(&channel, "").unwrap();
        }
        decide_late(&site);
        // A minute at a time, for the retries.
        site.pass_until("the day's work was done", 60, || {
            // Each kill falls a little later in the turn that has just begun.
            if kills < 10 && site.runs() > 4 + 7 * kills {
                let runs = site.runs();
                eventually("a turn began", || site.runs() > runs || site.slots().1 == 0);
                std::thread::sleep(std::time::Duration::from_millis(7 * kills as u64));
                worker.0.kill().unwrap();
                (worker, kills) = (site.work("--parallel 2"), kills + 1);
            }
            let gated = || items(&site.ok("gate list --decided 0")["gates"]).len();
            site.spent() == 35 || site.count("open") == gated()
        });
        if day == 3 {
            eventually("the channel failed", || {
                site.ok("log --limit 1000")
                    .to_string()
                    .contains("will be tried again")
            });
            fs::remove_file(&channel)
                .and_then(|()| fs::rename(&aside, &channel))
                .unwrap();
        }
        full_days += usize::from(site.spent() == 35 && site.count("open") > TODOS / 25);
        site.pass_until("the quota was told", 10, || {
            site.mentions("quota has run out") >= full_days
        });
        heaps.extend((kills == 10).then(|| worker.heap()));
        site.pass(DAY);
    }
    site.pass_until("the end was told", 600, || {
        decide_late(&site);
        site.mentions("goal is finished") > 0
    });
    heaps.push(worker.heap());
    worker.stop();

    let week = site.activity("30d");
    assert!(site.now() < start.plus_seconds(30 * DAY));
    assert_eq!(
        [&week["completed_count"], &week["spent_slots"]],
        [TODOS, TODOS]
    );
    assert_eq!(
        (kills, fs::read_dir(site.root.join("out")).unwrap().count()),
        (10, TODOS)
    );
    let gates = site.ok("gate list --decided 100")["gates"].take();
    assert_eq!(items(&gates).len(), TODOS / 25);
    for gate in each(&gates, "gate_id") {
        assert_eq!(site.mentions(&format!("{gate} is open")), 1, "{gate}");
    }
    assert_eq!(
        [
            site.mentions("goal is finished"),
            site.mentions("in review")
        ],
        [1, 0]
    );
    assert_eq!((site.mentions("quota has run out"), full_days), (5, 5));
    // The first days fill the caches.
    assert!(
        heaps.len() > 3 && heaps[heaps.len() - 1] < heaps[heaps.len() - 4] + 2_048,
        "{heaps:?}"
    );
    site.ok("doctor");
}
