//! A report as a card, Markdown, CSV or LaTeX. In each, names and values stay text.

use loopx_sdk::prelude::*;

use super::{Line, Report};
use crate::verdict::GuardrailCheck;
use crate::words::{clip, name_of, number, or_dash, settings, signed};

/// The host cuts a string at 2,000 characters, and escaping makes a text longer.
const MOST_CELL: usize = 400;
/// The host draws 24, and two are kept for a hint and for warnings.
const MOST_BLOCKS: usize = 22;

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Markdown,
    Csv,
    Latex,
}

enum Part {
    Text(String),
    /// A title, and rows of which the first names the columns.
    Table(String, Vec<Vec<String>>),
}

impl Report<'_> {
    fn parts(&self) -> Vec<Part> {
        let mut parts = vec![Part::Text(self.conclusion()), Part::Text(self.setting())];
        for (title, lines) in self.splits() {
            let title = format!("{title} of {}", self.id());
            parts.push(Part::Table(title, self.table(lines)));
        }
        let retired = self.retired().into_iter();
        let retired = retired.map(|(arm, reason)| format!("Retired: {arm}, as {reason}."));
        let notes = self.notes().into_iter().map(|it| format!("Note: {it}."));
        let method = format!("Method: {}", self.method());
        for sentences in [retired.collect::<Vec<_>>(), notes.collect(), vec![method]] {
            // Many short paragraphs would crowd the rest out of a card.
            let together = if sentences.len() > 3 { 3 } else { 1 };
            parts.extend(
                sentences
                    .chunks(together)
                    .map(|some| Part::Text(some.join(" "))),
            );
        }
        parts
    }

    fn splits(&self) -> impl Iterator<Item = (&str, &[Line<'_>])> {
        let all = [
            ("Evaluation", &self.eval[..]),
            ("Holdout", &self.holdout[..]),
        ];
        all.into_iter().filter(|(_, lines)| !lines.is_empty())
    }

    /// Columns that are empty throughout are left out.
    fn table(&self, lines: &[Line]) -> Vec<Vec<String>> {
        let shared = self.shared_params();
        let cells = |line: &Line| {
            let mut params = line.params.clone();
            params.retain(|name, _| !shared.contains_key(name));
            let spread = line.sd.map(|sd| format!(" ± {}", number(sd)));
            let interval = line.ci_low.zip(line.ci_high);
            let interval =
                interval.map(|(low, high)| format!("{} to {}", signed(low), signed(high)));
            vec![
                line.arm.into(),
                clip(&settings(&params), MOST_CELL),
                line.n.to_string(),
                or_dash(line.mean) + &spread.unwrap_or_default(),
                line.delta.map(signed).unwrap_or_default(),
                interval.unwrap_or_default(),
                line.p_adjusted.map(number).unwrap_or_default(),
                guardrails(line.guardrails),
                line.verdict.clone(),
            ]
        };
        let mean = format!("{}, mean ± SD", self.board.primary_metric);
        let head = [
            "arm",
            "parameters",
            "n",
            &mean,
            "difference",
            "95% interval",
            "corrected p",
            "guardrails",
            "verdict",
        ];
        let mut rows = vec![head.map(String::from).to_vec()];
        rows.extend(lines.iter().map(cells));
        for column in (0..head.len()).rev() {
            if rows.iter().skip(1).all(|row| row[column].is_empty()) {
                rows.iter_mut().for_each(|row| drop(row.remove(column)));
            }
        }
        rows
    }
}

/// Such as `latency 20 to 21 (clean)`.
fn guardrails(checks: &[GuardrailCheck]) -> String {
    let describe = |it: &GuardrailCheck| {
        let [before, after] = [it.baseline, it.candidate].map(or_dash);
        format!("{} {before} to {after} ({})", it.metric, name_of(it.status))
    };
    clip(
        &checks.iter().map(describe).collect::<Vec<_>>().join("; "),
        MOST_CELL,
    )
}

pub fn card(title: &str, reports: &[Report]) -> Card {
    let mut parts = Vec::new();
    for report in reports {
        let mut own = report.parts();
        if let Some(Part::Text(first)) = own.first_mut() {
            *first = format!("Experiment {}. {first}", report.id());
        }
        parts.extend(own);
    }
    if parts.len() > MOST_BLOCKS {
        parts.truncate(MOST_BLOCKS);
        let hint = "The rest does not fit here. Give --experiment-id, or --as markdown.";
        parts.push(Part::Text(hint.into()));
    }
    parts
        .into_iter()
        .fold(Card::new(title), |card, part| match part {
            Part::Text(text) => card.text(text),
            Part::Table(title, mut rows) => card.table(title, rows.remove(0), rows),
        })
}

/// The lines of a file.
pub fn document(format: Format, title: &str, reports: &[Report]) -> Vec<String> {
    match format {
        Format::Markdown => markdown(title, reports),
        Format::Csv => csv(reports),
        Format::Latex => reports.iter().flat_map(latex).collect(),
    }
}

fn markdown(title: &str, reports: &[Report]) -> Vec<String> {
    let mut lines = vec![format!("# {}", markdown_text(title))];
    for report in reports {
        lines.extend([
            String::new(),
            format!("## Experiment {}", markdown_text(report.id())),
        ]);
        for part in report.parts() {
            lines.push(String::new());
            match part {
                Part::Text(text) => lines.push(markdown_text(&text)),
                Part::Table(title, rows) => {
                    lines.extend([format!("### {}", markdown_text(&title)), String::new()]);
                    let line =
                        |row: &Vec<String>| format!("| {} |", join(row, markdown_text, " | "));
                    let rule = "| --- ".repeat(rows[0].len()) + "|";
                    lines.extend([line(&rows[0]), rule]);
                    lines.extend(rows.iter().skip(1).map(line));
                }
            }
        }
    }
    lines
}

fn csv(reports: &[Report]) -> Vec<String> {
    let head = "experiment_id,split,arm,metric,params,guardrails,verdict,\
                n,mean,sd,delta,ci_low,ci_high,p_adjusted";
    let mut lines = vec![head.to_owned()];
    for report in reports {
        for (split, arms) in [("eval", &report.eval), ("holdout", &report.holdout)] {
            for it in arms {
                let texts = [
                    report.id().into(),
                    split.into(),
                    it.arm.into(),
                    report.board.primary_metric.clone(),
                    clip(&settings(&it.params), 2 * MOST_CELL),
                    guardrails(it.guardrails),
                    it.verdict.clone(),
                ];
                let numbers = [
                    it.mean,
                    it.sd,
                    it.delta,
                    it.ci_low,
                    it.ci_high,
                    it.p_adjusted,
                ];
                let numbers = numbers.map(|it| it.map(|it| format!("{it:?}")).unwrap_or_default());
                lines.push(format!(
                    "{},{},{}",
                    join(&texts, csv_text, ","),
                    it.n,
                    numbers.join(",")
                ));
            }
        }
    }
    lines
}

/// One table a split. It needs no package.
fn latex(report: &Report) -> Vec<String> {
    let mut lines = Vec::new();
    for (title, arms) in report.splits() {
        let rows = report.table(arms);
        // A page is too narrow for the two columns of prose.
        let is_kept = |column: &usize| !matches!(&*rows[0][*column], "parameters" | "guardrails");
        let kept: Vec<usize> = (0..rows[0].len()).filter(is_kept).collect();
        let caption = format!("{title} of {}. {}", report.id(), report.method());
        lines.extend([
            r"\begin{table}[ht]\centering\footnotesize".into(),
            format!(r"\caption{{{}}}", latex_text(&caption)),
            format!(r"\begin{{tabular}}{{{}}}\hline", "l".repeat(kept.len())),
        ]);
        for (position, row) in rows.iter().enumerate() {
            let cells: Vec<String> = kept.iter().map(|column| row[*column].clone()).collect();
            let rule = if position == 0 { r" \hline" } else { "" };
            lines.push(format!(r"{} \\{rule}", join(&cells, latex_text, " & ")));
        }
        lines.extend([r"\hline\end{tabular}".into(), r"\end{table}".into()]);
    }
    lines
}

fn join(cells: &[String], escape: fn(&str) -> String, separator: &str) -> String {
    let cells: Vec<String> = cells.iter().map(|cell| escape(cell)).collect();
    cells.join(separator)
}

fn markdown_text(text: &str) -> String {
    let chars: Vec<char> = text.chars().collect();
    let is_letter = |at: usize| chars.get(at).is_some_and(|c| c.is_alphanumeric());
    let mut escaped = String::new();
    for (at, c) in chars.iter().copied().enumerate() {
        match c {
            '<' => escaped += "&lt;",
            '&' => escaped += "&amp;",
            // Inside a word, an underscore is no markup.
            '_' if is_letter(at.wrapping_sub(1)) && is_letter(at + 1) => escaped.push(c),
            _ if r"\`*_[]|~$#".contains(c) => escaped.extend(['\\', c]),
            _ => escaped.push(if c.is_whitespace() { ' ' } else { c }),
        }
    }
    escaped
}

/// A spreadsheet would run a cell that begins like a formula, even in quotes.
fn csv_text(text: &str) -> String {
    let text = text.replace(char::is_whitespace, " ").replace('"', "\"\"");
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
    format!("\"{}{text}\"", if is_formula { "'" } else { "" })
}

fn latex_text(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        match c {
            '\\' => escaped += r"\textbackslash{}",
            '~' => escaped += r"\textasciitilde{}",
            '^' => escaped += r"\textasciicircum{}",
            '±' => escaped += r"$\pm$",
            '<' | '>' | '|' => escaped.extend(['$', c, '$']),
            '&' | '%' | '$' | '#' | '_' | '{' | '}' => escaped.extend(['\\', c]),
            // These would join a row's end before them, or another dash.
            '[' | '*' => escaped.extend(['{', c, '}']),
            '-' if escaped.ends_with('-') => escaped += "{}-",
            _ => escaped.push(if c.is_whitespace() { ' ' } else { c }),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_stays_text() {
        let text = "=a_b _c_|<b>&\n[x]\\--%\"";
        assert_eq!(
            markdown_text(text),
            r#"=a_b \_c\_\|&lt;b>&amp; \[x\]\\--%""#
        );
        assert_eq!(csv_text(text), r#""'=a_b _c_|<b>& [x]\--%""""#);
        assert_eq!(
            latex_text(text),
            r#"=a\_b \_c\_$|$$<$b$>$\& {[}x]\textbackslash{}-{}-\%""#
        );
    }
}
