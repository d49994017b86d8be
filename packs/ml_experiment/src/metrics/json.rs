//! Walks JSON and JSON Lines. Records stream into the sheet; the rest of a document is kept for
//! `document`, because its keys may come in any order.

use super::{
    ReadError,
    document::{self, Entry},
    frame,
    kind::Kind,
    names,
    records::hash,
    sheet::Sheet,
    source::{Source, trim},
    tokens::{CUT_SHORT, Tokens},
};

const MAX_DEPTH: usize = 64;
const MAX_ENTRIES: usize = 200_000;
const MAX_KEPT_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Document,
    /// In a record, whose own keys begin at this offset of the path.
    Record(usize),
    Ignored,
}

struct Walker<'w, 's, 'a> {
    tokens: Tokens<'w, 's>,
    sheet: &'w mut Sheet<'a>,
    /// The keys that lead here, joined by slashes.
    path: Vec<u8>,
    text: Vec<u8>,
    entries: Vec<Entry>,
    kept_bytes: usize,
}

/// Whether a first line opens JSON, and not a title such as `[run 7]`.
pub fn recognises(line: &[u8]) -> bool {
    match trim(line) {
        [b'{', ..] => true,
        // A terminal's colours are `ESC[`.
        _ if line.contains(&0x1B) => false,
        [b'[', rest @ ..] => match trim(rest) {
            [] | [b'{' | b'[' | b']' | b'"', ..] => true,
            [b'-' | b'0'..=b'9', ..] => !rest
                .windows(2)
                .any(|pair| matches!(pair, [b']', b' ' | b'\t' | b'['])),
            _ => false,
        },
        _ => false,
    }
}

/// Whether another object follows the first.
fn is_sequence(head: &[u8]) -> bool {
    let (mut depth, mut in_string, mut closed) = (0_usize, false, false);
    let mut bytes = head.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => in_string = !in_string,
            _ if in_string => {}
            b'{' if closed => return true,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => {
                depth = depth.saturating_sub(1);
                closed |= depth == 0;
            }
            _ => {}
        }
    }
    false
}

pub fn read(source: &mut Source, sheet: &mut Sheet) -> Result<(), ReadError> {
    let is_sequence = is_sequence(source.rest());
    sheet.file.format = if is_sequence { "jsonl" } else { "json" };
    let mut walker = Walker::new(source, sheet);
    if is_sequence {
        return walker.sequence();
    }
    walker.value(Place::Document, 0)?;
    if walker.tokens.peek()? != 0 {
        return Err(walker.tokens.unexpected("to end"));
    }
    document::read(walker.entries, walker.sheet)
}

/// Puts the object that `text` begins with into the current row, with its keys under `parent`.
pub fn read_object(
    text: &[u8],
    parent: &str,
    sheet: &mut Sheet,
    line: u64,
) -> Result<(), ReadError> {
    let mut source = Source::of(text);
    let mut walker = Walker::new(&mut source, sheet);
    (walker.tokens.line, walker.path) = (line, parent.into());
    // A setting called `epoch` or `model` says nothing of the row, but `config/seed` does.
    let own_from = if parent == "summary" {
        parent.len() + 1
    } else {
        0
    };
    walker.object(Place::Record(own_from), 0)
}

impl<'w, 's, 'a> Walker<'w, 's, 'a> {
    fn new(source: &'w mut Source<'s>, sheet: &'w mut Sheet<'a>) -> Self {
        Self {
            tokens: Tokens::new(source),
            sheet,
            path: Vec::new(),
            text: Vec::new(),
            entries: Vec::new(),
            kept_bytes: 0,
        }
    }

    fn sequence(&mut self) -> Result<(), ReadError> {
        loop {
            match self.tokens.peek()? {
                0 => return Ok(()),
                b',' => self.tokens.advance(),
                b'{' => {
                    let line = self.tokens.line;
                    match self.record(0) {
                        Err(error) if error.code == CUT_SHORT => {
                            self.sheet.discard_row();
                            self.sheet.warn_torn("line", line);
                            return Ok(());
                        }
                        Err(mut error)
                            if self.tokens.line > line && error.code == "malformed_metric_file" =>
                        {
                            error.message += &format!(", in the record that begins at line {line}");
                            return Err(error);
                        }
                        other => other?,
                    }
                }
                _ => return Err(self.tokens.unexpected("an object")),
            }
        }
    }

    fn record(&mut self, depth: usize) -> Result<(), ReadError> {
        let line = self.tokens.line;
        self.object(
            Place::Record(self.path.len() + usize::from(!self.path.is_empty())),
            depth,
        )?;
        if self.sheet.file.format == "hf_trainer_state" && self.sheet.knows(b"train_runtime") {
            // After training, scripts evaluate the best checkpoint or the test set under the last
            // step.
            let (row, columns) = (&mut self.sheet.row, &self.sheet.columns);
            row.cells
                .retain(|(id, _)| !columns[*id].series.latest_at.same_step(&row.at));
        }
        self.sheet.end_row(line)
    }

    #[inline(always)]
    fn value(&mut self, place: Place, depth: usize) -> Result<(), ReadError> {
        let first = self.tokens.peek()?;
        if first == b'{' {
            return self.object(place, depth + 1);
        }
        if first == b'[' {
            return self.array(place, depth + 1);
        }
        self.text.clear();
        self.tokens.scalar(first, &mut self.text)?;
        self.put(place)
    }

    /// Gives the single value just read to its record or document.
    #[inline(always)]
    fn put(&mut self, place: Place) -> Result<(), ReadError> {
        match place {
            Place::Record(own_from) => {
                let id = self.sheet.column(&self.path, Some(own_from))?;
                self.sheet.set(id, trim(&self.text), self.tokens.line);
                Ok(())
            }
            Place::Document => self.keep(true, false),
            Place::Ignored => Ok(()),
        }
    }

    fn keep(&mut self, is_new: bool, is_list: bool) -> Result<(), ReadError> {
        if is_new {
            self.kept_bytes += self.path.len();
            self.entries
                .push(Entry::new(&self.path, self.tokens.line, is_list));
        }
        self.kept_bytes += self.text.len() + 1;
        if self.entries.len() > MAX_ENTRIES || self.kept_bytes > MAX_KEPT_BYTES {
            return Err(ReadError::too_large(
                "more than 200,000 keys or 64 MiB of values outside its records",
            ));
        }
        if let Some(entry) = self.entries.last_mut() {
            entry.push(trim(&self.text));
        }
        Ok(())
    }

    fn open(&mut self, depth: usize) -> Result<(), ReadError> {
        self.tokens.advance();
        if depth > MAX_DEPTH {
            return Err(ReadError::too_large("JSON nested more than 64 deep"));
        }
        Ok(())
    }

    fn object(&mut self, mut place: Place, depth: usize) -> Result<(), ReadError> {
        self.open(depth)?;
        let parent = self.path.len();
        let before = (self.entries.len(), self.sheet.row.cells.len());
        let mut is_first = true;
        while self.tokens.has_item(b'}', is_first)? {
            is_first = false;
            if parent > 0 {
                self.path.push(b'/');
            }
            let key_from = self.path.len();
            self.tokens.key(&mut self.path)?;
            // W&B's tables, images and histograms hold sizes that are no metrics.
            if parent > 0 && matches!(&self.path[key_from..], b"_type") {
                self.entries.truncate(before.0);
                self.sheet.row.cells.truncate(before.1);
                place = Place::Ignored;
            }
            self.value(place, depth)?;
            self.path.truncate(parent);
        }
        Ok(())
    }

    /// In a document, a list of objects is a log, and a list of numbers is one metric's history.
    fn array(&mut self, place: Place, depth: usize) -> Result<(), ReadError> {
        self.open(depth)?;
        if place != Place::Document {
            return self.inner_array(place, depth);
        }
        let outer = self.path.clone();
        let list = self.name_list();
        self.sheet.group = if outer.is_empty() { 0 } else { hash(0, &outer) };
        let (mut is_first, mut has_values) = (true, false);
        while self.tokens.has_item(b']', is_first)? {
            is_first = false;
            match (self.tokens.peek()?, list) {
                (b'{', List::MlflowParams) => self.mlflow_param(depth)?,
                (b'{', List::Log) => self.record(depth)?,
                (b'{' | b'[', List::Cells) => {
                    self.value(Place::Ignored, depth)?;
                    self.text.clear();
                    self.keep(!has_values, true)?;
                    has_values = true;
                }
                (b'{' | b'[', _) | (_, List::Ignored) => self.value(Place::Ignored, depth)?,
                (first, _) => {
                    self.text.clear();
                    self.tokens.scalar(first, &mut self.text)?;
                    self.keep(!has_values, true)?;
                    has_values = true;
                }
            }
        }
        self.path = outer;
        self.sheet.row.key_prefix.clear();
        Ok(())
    }

    /// In a record, a list of one value is that value, and an item is read where it is asked for.
    fn inner_array(&mut self, place: Place, depth: usize) -> Result<(), ReadError> {
        if place != Place::Ignored && self.path.starts_with(b"runs/data/") {
            return self.mlflow_list(depth);
        }
        let (mut count, mut is_nested) = (0_usize, false);
        let is_wanted = place != Place::Ignored && self.sheet.wants_item_of(&self.path);
        let parent = self.path.len();
        while self.tokens.has_item(b']', count == 0)? {
            is_nested |= matches!(self.tokens.peek()?, b'{' | b'[');
            if is_wanted {
                self.path.extend_from_slice(format!("/{count}").as_bytes());
            }
            self.value(if is_wanted { place } else { Place::Ignored }, depth)?;
            self.path.truncate(parent);
            count += 1;
        }
        if count == 1 && !is_nested {
            return self.put(place);
        }
        // Dropping it would let an earlier value pass for the last.
        if let Some(id) = self
            .sheet
            .find(&self.path)
            .filter(|_| count > 1 && place != Place::Ignored)
        {
            self.sheet.set_value(id, "[…]".as_bytes(), self.tokens.line);
        }
        Ok(())
    }

    /// Recognises the lists of known tools, whose metrics go by their own names alone.
    fn name_list(&mut self) -> List {
        let path = String::from_utf8_lossy(&self.path).into_owned();
        let root = path.split('/').next().unwrap_or_default();
        match path.strip_prefix("run/").unwrap_or(&path) {
            "log_history" => {
                (self.sheet.file.format, self.sheet.kind) = ("hf_trainer_state", Kind::Log)
            }
            "data/metrics" => {
                (self.sheet.file.format, self.sheet.kind) = ("mlflow_run", Kind::LogByStep)
            }
            "data/params" => return List::MlflowParams,
            "data/tags" => return List::Ignored,
            inner
                if ["inputs/", "outputs/", "samples/"]
                    .iter()
                    .any(|start| inner.starts_with(start)) =>
            {
                return List::Ignored;
            }
            _ if names::is_settings(root) || names::is_search_parameter(&path) => {
                return List::Ignored;
            }
            _ if frame::is_attribute(root) && root != path => return List::Ignored,
            _ if names::own(&path).starts_with("param") => return List::Cells,
            "" | "metrics" => return List::Log,
            _ => {
                self.sheet.row.key_prefix = [&self.path, &b"/"[..]].concat();
                return List::Log;
            }
        }
        self.path.clear();
        List::Log
    }

    /// One of MLflow's `{"key": …, "value": …, "step": …}` objects.
    fn mlflow_item(&mut self, depth: usize) -> Result<[String; 3], ReadError> {
        let before = self.entries.len();
        self.value(Place::Document, depth)?;
        let fields = self.entries.split_off(before);
        Ok(["key", "value", "step"].map(|name| {
            let field = fields.iter().find(|entry| names::own(&entry.path) == name);
            field.map(Entry::text).unwrap_or_default()
        }))
    }

    /// Of one run's parameters, only the seed matters.
    fn mlflow_param(&mut self, depth: usize) -> Result<(), ReadError> {
        let [key, value, _] = self.mlflow_item(depth)?;
        if names::role(&key) == names::Role::Seed {
            self.sheet.file.seed = value.parse().ok();
        }
        Ok(())
    }

    /// In the reply of `runs/search`, a run's lists become the columns of `search_runs()`.
    fn mlflow_list(&mut self, depth: usize) -> Result<(), ReadError> {
        let list = names::own(&String::from_utf8_lossy(&self.path)).to_owned();
        let mut is_first = true;
        while self.tokens.has_item(b']', std::mem::take(&mut is_first))? {
            let [key, value, step] = self.mlflow_item(depth)?;
            let id = self
                .sheet
                .column(format!("{list}.{key}").as_bytes(), Some(0))?;
            self.sheet.set(id, value.as_bytes(), self.tokens.line);
            let (name, selection) = (&self.sheet.columns[id].name, &self.sheet.options.select);
            let is_selected = selection
                .as_ref()
                .is_some_and(|it| names::fit(name, &it.metric).is_some());
            if is_selected {
                let id = self.sheet.column(b"step", Some(0))?;
                self.sheet.set(id, step.as_bytes(), self.tokens.line);
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
enum List {
    Log,
    /// A search's parameter, with one cell a trial. A list or an object is an empty cell.
    Cells,
    MlflowParams,
    Ignored,
}
