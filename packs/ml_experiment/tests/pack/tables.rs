//! One table as a whole study.

use super::*;

const PATH: &str = "runs/results.csv";

/// Five seeds of two arms, with ARM, LR, SEED and AUC filled into each row.
fn table(header: &str, row: &str) -> String {
    let mut text = format!("{header}\n");
    for (arm, lr, auc, shift) in [("baseline", "0.1", 0.8, 0), ("wide", "0.2", 0.85, 2)] {
        for seed in 0..5 {
            let auc = format!("{:.3}", auc + NOISE[(seed + shift) % 5]);
            let filled = row
                .replace("ARM", arm)
                .replace("LR", lr)
                .replace("AUC", &auc);
            text += &(filled.replace("SEED", &seed.to_string()) + "\n");
        }
    }
    text
}

fn lab() -> Lab {
    let mut lab = Lab::new();
    lab.board(json!({"guardrails": []}));
    lab
}

#[test]
fn the_command_in_the_refusal_reads_each_tools_export() {
    for (header, row) in [
        ("config,lr,seed,auc", "ARM,LR,SEED,AUC"),
        (
            "config,lr,seed,epoch,auc",
            "ARM,LR,SEED,1,0.5\nARM,LR,SEED,2,AUC",
        ),
        (
            "config,lr,seed,metric,value",
            "ARM,LR,SEED,auc,AUC\nARM,LR,SEED,loss,AUC",
        ),
        // W&B's page, and the script that its documentation gives.
        (
            r#""Name","State","Notes","Created","Runtime","Sweep","model","lr","seed","auc""#,
            r#""ARM-SEED","finished","-","2031-01-0SEED","6SEED","","ARM","LR","SEED","AUC""#,
        ),
        (
            ",summary,config,name",
            r#"SEED,"{'auc': AUC}","{'model': 'ARM', 'lr': LR, 'seed': SEED}",ARM-SEED"#,
        ),
        // MLflow's page, and `search_runs`.
        (
            "Start Time,Duration,Run ID,Name,Source Type,User,Status,lr,model,seed,auc",
            "2031-01-02 10:00:0SEED,1.SEEDs,aARMSEED,ARM-SEED,LOCAL,me,FINISHED,LR,ARM,SEED,AUC",
        ),
        (
            "run_id,experiment_id,status,metrics.auc,params.lr,\
             params.model,params.seed,tags.mlflow.runName",
            "aARMSEED,0,FINISHED,AUC,LR,ARM,SEED,ARM-SEED",
        ),
        // Ray Tune's `get_dataframe`.
        (
            ",auc,timestamp,done,training_iteration,trial_id,pid,\
             config/lr,config/net,config/seed,logdir",
            "SEED,AUC,179868037SEED,False,3,ARM_0SEED,2SEED,LR,ARM,SEED,ARM_0SEED",
        ),
    ] {
        let mut lab = lab();
        lab.host.file(PATH, table(header, row));
        let mut flags = json!({"experiment_id": "exp", "file": PATH});
        let hint = lab.refused("ingest", flags.clone()).hint;
        let command = hint
            .split('`')
            .nth(1)
            .unwrap_or_else(|| panic!("{header}: {hint}"));
        for flag in command
            .split(" --")
            .skip(1)
            .filter(|flag| !flag.starts_with("goal-id"))
        {
            let (name, value) = flag.split_once(' ').unwrap();
            flags[name.replace('-', "_")] = value.into();
        }
        assert_eq!(lab.ok("ingest", flags)["inserted"], 10, "{command}");
        assert_eq!(
            lab.comparison("wide")["promotion_eligible"],
            true,
            "{command}"
        );
        assert_eq!(
            lab.ok("runs", json!({}))["runs"][0]["params"]["lr"],
            "0.2",
            "{command}"
        );
    }
}

#[test]
fn mlflows_search_reply_is_a_table() {
    let run = |seed: &str, stage: &str| {
        let params = json!([{"key": "model", "value": "wide"}, {"key": "seed", "value": seed}]);
        let metrics = json!([{"key": "auc", "value": 0.75, "step": 3}]);
        let info = json!({"run_id": seed, "status": "FINISHED", "lifecycle_stage": stage});
        json!({"info": info, "data": {"metrics": metrics, "params": params}})
    };
    let (mut lab, reply) = (
        lab(),
        json!({"runs": [run("1", "active"), run("2", "deleted")]}),
    );
    lab.ingest(PATH, &reply.to_string(), json!({"arm_column": "model"}));
    let runs = &lab.ok("runs", json!({}))["runs"];
    assert_eq!(column(runs, "status"), json!(["finished", "failed"]));
    assert_eq!(
        (&runs[0]["seed"], &runs[0]["value"], &runs[0]["step"]),
        (&json!(1), &json!(0.75), &json!(3.0))
    );
}

#[test]
fn a_leaderboard_has_one_run_a_model_with_or_without_a_board() {
    let board = "model,score_val,eval_metric,fit_time,stack_level,can_infer\n\
        WeightedEnsemble_L2,0.9,roc_auc,9,2,True\nKNeighbors (k=5),0.7,roc_auc,1,1,True\n";
    let mut lab = Lab::without_board();
    lab.ingest(PATH, board, json!({"arm_column": "model"}));
    let runs = &lab.ok("runs", json!({"metric": "score_val"}))["runs"];
    assert_eq!(
        column(runs, "arm"),
        json!(["WeightedEnsemble_L2", "KNeighbors_k_5"])
    );
    assert_eq!(column(runs, "value"), json!([0.9, 0.7]));
}

#[test]
fn several_columns_make_one_name() {
    let contents = "net;lr;seed;auc\nres+se;0,1;1;0,5\n宽;0,1;1;0,6\n深;0,1;1;0,7\n";
    let reply = lab().ingest(PATH, contents, json!({"arm_column": ["net", "lr"]}));
    let arms: Vec<&String> = reply["seeds_by_arm"].as_object().unwrap().keys().collect();
    assert_eq!((arms[0].as_str(), arms.len()), ("res_plus_se_lr0.1", 3));
}

#[test]
fn a_run_that_crashed_or_has_no_value_is_kept_and_blocks() {
    for (row, blocker) in [
        ("wide,5,crashed,0.9", "failed_runs"),
        ("wide,5,running,", "unfinished_runs"),
        ("wide,5,finished,", "diverged_runs"),
    ] {
        let mut lab = lab();
        let contents = table("config,seed,State,auc", "ARM,SEED,finished,AUC") + row + "\n";
        lab.ingest(PATH, &contents, json!({"arm_column": "config"}));
        assert_blocked(&lab.comparison("wide"), blocker);
    }
}

#[test]
fn a_row_that_is_not_clearly_one_runs_is_refused() {
    for (row, words) in [
        ("wide,4,0.9", "in the rows of `wide seed 4`"),
        (",5,0.9", "line 12 has no `config`"),
        ("wide,,0.9", "line 12 has no `seed`"),
        ("wide,best,0.9", "line 12 has `best`"),
        ("wide!,5,0.9", "spell arm `wide` in two ways"),
        ("Wide,5,0.9", "spell arm `Wide` in two ways"),
    ] {
        let mut lab = lab();
        lab.host
            .file(PATH, table("config,seed,auc", "ARM,SEED,AUC") + row + "\n");
        let flags = json!({"experiment_id": "exp", "file": PATH, "arm_column": "config"});
        let refusal = lab.refused("ingest", flags);
        assert!(refusal.message.contains(words), "{refusal:?}");
    }
}

#[test]
fn an_accent_names_one_arm_however_it_is_encoded() {
    let (composed, decomposed) = ("caf\u{e9}", "cafe\u{301}");
    let arms = |first: &str, rest: &str| {
        let contents = table("config,seed,auc", "ARM,SEED,AUC").replacen("wide", first, 1);
        let mut lab = lab();
        let flags = json!({"arm_column": "config"});
        lab.ingest(PATH, &contents.replace("wide", rest), flags);
        column(&lab.ok("runs", json!({}))["runs"], "arm")
    };
    let expected = arms(composed, composed);
    assert_eq!(expected.as_array().unwrap().len(), 10);
    assert_eq!(arms(decomposed, composed), expected);
    assert_eq!(arms(decomposed, decomposed), expected);
}

#[test]
fn a_table_that_grows_leaves_its_old_runs_as_they_are() {
    let (mut lab, flags) = (lab(), json!({"arm_column": "config"}));
    let contents = table("config,seed,split,auc", "ARM,SEED,eval,AUC");
    lab.ingest(
        PATH,
        &contents,
        merged(flags.clone(), json!({"code_ref": "abc"})),
    );
    let grown = contents + "wide,1,holdout,0.9\nwide,mean,eval,0.85\nTotal,20,eval,8\n";
    let reply = lab.ingest(PATH, &grown, merged(flags, json!({"code_ref": "def"})));
    assert_eq!(
        (
            &reply["unchanged"],
            &reply["seeds_by_arm"]["wide"]["holdout"]
        ),
        (&json!(10), &json!([1]))
    );
    assert!(
        reply["inserted"] == 1
            && reply["notes"]
                .to_string()
                .contains("line 13 is a row of totals")
    );
    let run = &lab.ok("runs", json!({}))["runs"][0];
    assert_eq!(
        (&run["code_ref"], &run["file_changed"]),
        (&json!("abc"), &json!(false))
    );
}

#[test]
fn a_column_of_folds_or_run_names_numbers_the_runs() {
    let mut lab = lab();
    lab.ingest(
        PATH,
        &table("config,fold,auc", "ARM,SEED,AUC"),
        json!({"arm_column": "config"}),
    );
    assert_eq!(lab.host.collection("runs")[0]["fold"], true);

    let mut lab = self::lab();
    let flags = json!({"arm_column": "config", "seed_column": "Name"});
    lab.ingest(PATH, &table("config,Name,auc", "ARM,ARM-xSEED,AUC"), flags);
    assert_eq!(lab.comparison("wide")["test"], "welch");
}
