//! A metric file of MLflow's file store: `time value [step [dataset digest]]` on each line.

use super::{
    ReadError,
    error::quote,
    kind::Kind,
    names::STEP,
    number::{self, Cell, Mark},
    series::Position,
    sheet::Sheet,
    source::{Source, is_remark, refuse_conflict, trim},
};

/// A line's place in the run, its value's text and its number of fields.
fn parse(line: &[u8]) -> Option<(Position, &[u8], usize)> {
    let whole = |field: &[u8]| match number::parse(field, Mark::Unknown) {
        Cell::Number(value) if value.fract() == 0.0 => Some(value),
        _ => None,
    };
    let mut fields = line
        .split(|&byte| byte <= b' ')
        .filter(|field| !field.is_empty());
    let (clock, value) = (whole(fields.next()?)?, fields.next()?);
    let (step, count) = match fields.next() {
        Some(step) => (whole(step)?, 3 + fields.count()),
        None => (0.0, 2),
    };
    (count != 4
        && matches!(
            number::parse(value, Mark::Unknown),
            Cell::Number(_) | Cell::Ambiguous
        ))
    .then_some((
        Position {
            step,
            axis: STEP,
            clock,
            ..Position::NONE
        },
        value,
        count,
    ))
}

pub fn recognises(first_line: &[u8], after_remark: bool) -> bool {
    // A small first number, with tabs or a comment that may be a header, more likely means a table.
    let like_a_table = after_remark || first_line.contains(&b'\t');
    let has_milliseconds =
        first_line.get(13) == Some(&b' ') && first_line[..13].iter().all(u8::is_ascii_digit);
    has_milliseconds
        || parse(first_line)
            .is_some_and(|(at, _, count)| count <= 5 && (at.clock >= 1e9 || !like_a_table))
}

/// The file is named after its metric, and a name with slashes becomes folders under `metrics/`.
/// True if the name is a guess.
fn metric_name(sheet: &Sheet) -> (String, bool) {
    let path = format!("/{}", sheet.file.name.replace('\\', "/"));
    let is_run = |folder: &str| folder.rsplit('/').next().is_some_and(|id| id.len() == 32);
    if let Some((_, name)) = path
        .split_once("/metrics/")
        .filter(|(folder, _)| is_run(folder))
    {
        return (name.to_owned(), false);
    }
    let options = sheet.options;
    let file_name = path.rsplit('/').next().unwrap_or_default();
    for asked in options
        .select
        .iter()
        .map(|selection| &selection.metric)
        .chain(&options.wanted)
    {
        if path.ends_with(&format!("/{asked}")) {
            return (asked.clone(), false);
        }
        // The folders of a file outside the project are hidden from a pack.
        if sheet.file.name == file_name && asked.ends_with(&path) {
            return (asked.clone(), true);
        }
    }
    (
        file_name
            .strip_suffix(".txt")
            .unwrap_or(file_name)
            .to_owned(),
        false,
    )
}

pub fn read(source: &mut Source, sheet: &mut Sheet) -> Result<(), ReadError> {
    sheet.file.format = "mlflow_metric";
    sheet.kind = Kind::LogByStep;
    let (name, is_guess) = metric_name(sheet);
    let id = sheet.column(name.as_bytes(), None)?;
    if is_guess {
        let doubt = "only the file's own name is known, and its folder says whose metric it is";
        let message = format!("{doubt}; it was taken for {}", quote(name.as_bytes()));
        sheet.guess(id, "name_assumed", message);
    }
    let mut previous = (Position::NONE, 0);
    while let Some(line) = source.line()? {
        refuse_conflict(line.text, line.number)?;
        if trim(line.text).is_empty() || is_remark(line.text) {
            continue;
        }
        // A cut line has lost a field, or its step has lost a digit.
        let is_cut = |at: &Position, count| {
            count < previous.1.min(3) || (1.0..=previous.0.step / 5.0).contains(&at.step)
        };
        match parse(line.text).filter(|(at, _, count)| line.ended || !is_cut(at, *count)) {
            Some((at, value, count)) => {
                previous = (at, count);
                sheet.row.at = at;
                sheet.set(id, value, line.number);
                if count == 2 {
                    sheet.note_line_end(id, value, line.number, line.ended);
                }
                sheet.end_row(line.number)?;
            }
            None if !line.ended => sheet.warn_torn("line", line.number),
            None => {
                return Err(ReadError::malformed(
                    format!(
                        "line {} is {}, not MLflow's `time value step`",
                        line.number,
                        quote(line.text)
                    ),
                    "Mend or delete that line.",
                ));
            }
        }
    }
    Ok(())
}
