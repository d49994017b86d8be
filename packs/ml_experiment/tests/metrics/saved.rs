//! Files as people and spreadsheets save them.

use loopx_pack_ml_experiment::metrics::Decimal;

use super::*;

pub const CLEAN: &str = "epoch,val_loss,note\n0,1234.5,a\n1,-0.25,b\n2,0.5,c\n";

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(to_bytes).collect()
}

#[test]
fn every_way_of_saving_a_table_gives_the_same_values() {
    let european = CLEAN.replace(',', ";").replace('.', ",");
    let marked = format!("\u{feff}{CLEAN}");
    let texts = [
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\r\r\n"),
        CLEAN.replace('\n', ",\n,,,\n"),
        CLEAN.replace(',', " , "),
        CLEAN.trim_end().into(),
        CLEAN.to_uppercase(),
        CLEAN.replace("val_loss", "Val Loss"),
        CLEAN.replace("1234.5", " \"1,234.5\""),
        CLEAN.replace("1234.5", "\"tensor(1234.5, device='cuda:0')\""),
        CLEAN
            .replace("-0.25", "\u{2212}0.25")
            .replace("0.5", "np.float64(0.5)"),
        CLEAN.replace("0.5", "50 %"),
        CLEAN.replace("0.5", "\u{ff10}\u{ff0e}\u{ff15}"),
        CLEAN.replace("note\n", "note\n(n),(nats),(text)\n"),
        CLEAN.replace(",b", ",\"two\n\"\"lines\"\"\""),
        format!("Results, third try\n\n{CLEAN}"),
        format!("[2031-05-02] results\n{CLEAN}"),
        format!("Exported by,me,\nRows,3,\n,,\n{CLEAN}"),
        format!("```csv\n{CLEAN}```\n"),
        format!("{CLEAN}mean,411.6,\n"),
        format!("{CLEAN}\0\0\0\0"),
        format!("sep=;\n{european}"),
        european.replace("1234", "1.234"),
        european.replace("1234", "1\u{a0}234"),
        european.replace(';', "\t"),
        marked.clone(),
    ];
    let encoded = [
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        [b"R\xE9sultats \xBD\xE1\xB9\xFB\n", CLEAN.as_bytes()].concat(),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain(encoded) {
        let shown = String::from_utf8_lossy(&bytes);
        let loss =
            try_read(&bytes, &Options::default()).and_then(|file| file.metric("val_loss").cloned());
        let loss = loss.unwrap_or_else(|error| panic!("{shown:?}: {error}"));
        assert_eq!(
            (loss.count, loss.max, loss.min, loss.last),
            (3, at(0, 1234.5), at(1, -0.25), at(2, 0.5)),
            "{shown:?}"
        );
    }
}

#[test]
fn a_number_with_two_readings_waits_for_the_decimal_mark() {
    let table = "epoch;loss\n1;1,234\n";
    let error = refusal(table, "loss");
    assert!(
        error.message.contains("line 2 has `1,234`") && error.hint.contains("--decimal"),
        "{error:?}"
    );
    for (decimal, value) in [(Decimal::Comma, 1.234), (Decimal::Point, 1234.0)] {
        let file = try_read(
            table,
            &Options {
                decimal: Some(decimal),
                ..Options::default()
            },
        )
        .unwrap();
        assert_eq!(last(&file, "loss"), value);
    }
    assert_eq!(last(&read("epoch;loss\n0;0,5\n1;1,234\n"), "loss"), 1.234);
    assert_eq!(
        refusal("epoch;loss\n0;0,5\n1;1.234\n", "loss").code,
        "ambiguous_number"
    );
    assert_eq!(
        refusal("epoch;loss\n0;9.748.361\n", "loss").code,
        "ambiguous_number"
    );
}

#[test]
fn the_mark_in_a_step_groups_thousands() {
    for text in [
        "epoch;step;loss\n1;3.749;0,5\n",
        "epoch;step;loss\n1;3,749;1\n",
    ] {
        assert_eq!(
            metric(text, "loss").last.unwrap().step,
            Some(3749.0),
            "{text}"
        );
    }
}

#[test]
fn a_row_of_totals_is_left_out_of_any_numbered_table() {
    for text in [
        "iter,acc\n1,0.75\n2,0.5\nMean,0.625\nstd,0.1\n",
        "timestamp,step,acc\n7,0,0.75\n8,1,0.5\nTotal,1,1.25\n",
    ] {
        let file = read(text);
        assert_eq!(
            (last(&file, "acc"), warnings(&file)),
            (0.5, vec!["row_skipped"]),
            "{text}"
        );
    }
    assert_eq!(metric("pooling,acc\nmax,0.75\nmean,0.5\n", "acc").count, 2);
}

#[test]
fn an_exact_name_beats_one_in_another_case() {
    let table = "F1,f1\n0.25,0.5\n0.75,0.125\n";
    let file = try_read(table, &selecting("f1", true)).unwrap();
    assert_eq!(file.metric("F1").unwrap().selected.unwrap().value, 0.25);
    assert_eq!(refusal("Auc,AUC\n1,2\n", "auc").code, "ambiguous_metric");
    assert_eq!(refusal("auc,auc\n1,2\n", "auc").code, "ambiguous_metric");
}

#[test]
fn a_name_that_is_not_utf8_blocks_no_other() {
    let file = read(b"epoch,pr\xE9cision,acc\n1,0.25,0.5\n");
    assert_eq!(
        (last(&file, "acc"), warnings(&file)),
        (0.5, vec!["not_utf8"])
    );
}

#[test]
fn files_longer_than_any_buffer_read_whole() {
    let rows = 120_000;
    let table = format!(
        "step,a\u{1f600}\r\n{}",
        (0..rows)
            .map(|n| format!("{n},{n}.5\r\n"))
            .collect::<String>()
    );
    let lines: String = (0..rows)
        .map(|n| format!("{{\"step\": {n}, \"a\\ud83d\\ude00\": {n}.5}}\n"))
        .collect();
    for bytes in [
        utf16(&format!("\u{feff}{table}"), u16::to_le_bytes),
        table.into_bytes(),
        lines.into_bytes(),
    ] {
        let file = read(bytes);
        let found = file.metric("a\u{1f600}").unwrap();
        assert_eq!(
            (found.count, found.max, warnings(&file)),
            (120_000, at(rows - 1, 119_999.5), vec![])
        );
    }
}
