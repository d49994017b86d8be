//! A file's rows as text, kept so that they can be sorted into runs before they are read.

use super::{
    ReadError,
    names::{self, Role},
    sheet::Sheet,
};

const MAX_CELLS: usize = 4_000_000;
const MAX_BYTES: usize = 64 << 20;

#[derive(Default)]
pub struct Records {
    text: Vec<u8>,
    /// Each cell's column, and where its text starts and ends.
    cells: Vec<[u32; 3]>,
    pub rows: Vec<Record>,
    /// The last row holds a document's single values, which belong to every run in it.
    pub last_is_shared: bool,
}

pub struct Record {
    pub line: u64,
    pub is_short: bool,
    cells: std::ops::Range<usize>,
}

impl Records {
    #[inline(never)]
    pub fn put(&mut self, column: usize, text: &[u8]) {
        if !text.is_empty() && self.cells.len() <= MAX_CELLS && self.text.len() <= MAX_BYTES {
            let start = self.text.len() as u32;
            self.text.extend_from_slice(text);
            self.cells
                .push([column as u32, start, self.text.len() as u32]);
        }
    }

    fn row_start(&self) -> usize {
        self.rows.last().map_or(0, |row| row.cells.end)
    }

    pub fn end_row(&mut self, line: u64, is_short: bool) -> Result<(), ReadError> {
        if self.cells.len() > MAX_CELLS || self.text.len() > MAX_BYTES {
            return Err(ReadError::too_large(
                "more than 4 million cells or 64 MiB to sort into runs",
            ));
        }
        let cells = self.row_start()..self.cells.len();
        if !cells.is_empty() {
            self.rows.push(Record {
                line,
                is_short,
                cells,
            });
        }
        Ok(())
    }

    pub fn discard_row(&mut self) {
        self.cells.truncate(self.row_start());
    }

    /// A row's cells that are not empty, each with its column.
    pub fn cells<'a>(&'a self, row: &Record) -> impl Iterator<Item = (usize, &'a [u8])> + use<'a> {
        let cell = |&[column, start, end]: &[u32; 3]| {
            (column as usize, &self.text[start as usize..end as usize])
        };
        self.cells[row.cells.clone()].iter().map(cell)
    }

    /// Empty where the row has no value.
    pub fn cell(&self, row: &Record, column: usize) -> &[u8] {
        let found = self.cells(row).find(|cell| cell.0 == column);
        found
            .map(|cell| cell.1)
            .filter(|text| *text != b"null")
            .unwrap_or_default()
    }
}

/// FNV-1a. Its values are stored, so it cannot be the standard library's, which may change.
pub fn hash(start: u64, bytes: &[u8]) -> u64 {
    let mix = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01B3);
    bytes.iter().fold(start ^ 0xCBF2_9CE4_8422_2325, mix)
}

impl Sheet<'_> {
    /// The column that a flag names: by its whole name, or else without a prefix such as `params.`.
    pub fn named_by_flag(&self, flag: &str, asked: &str) -> Result<usize, ReadError> {
        let fit = |name: &str| {
            let is_own = |own: &str| names::loose(own) == names::loose(asked);
            let is_inner = names::parameter(name).is_some_and(is_own) || is_own(names::own(name));
            names::fit(name, asked).or(is_inner.then_some(u8::MAX))
        };
        let fits = self
            .columns
            .iter()
            .enumerate()
            .filter_map(|(id, it)| Some((fit(&it.name)?, id)));
        let best = fits.clone().min();
        let ties: Vec<_> = fits
            .filter(|it| Some(it.0) == best.map(|best| best.0))
            .collect();
        let all = self.columns.iter().map(|column| &column.name);
        match ties[..] {
            [(_, id)] => Ok(id),
            [] => Err(ReadError::new(
                "unknown_column",
                format!("{flag} names `{asked}`, and there is no such column"),
                format!("The nearest names: {}.", names::nearest(all, asked)),
            )),
            _ => Err(ReadError::new(
                "unknown_column",
                format!(
                    "{flag} `{asked}` could be {}",
                    names::list(ties.iter().map(|it| &self.columns[it.1].name))
                ),
                "Give one of these names exactly.",
            )),
        }
    }

    /// The column that numbers runs: of folds if there is one, or else of seeds.
    pub fn seed_column(&self, records: &Records) -> Option<usize> {
        let varies = |id: &usize| {
            let mut values = records.rows.iter().map(|row| records.cell(row, *id));
            let first = values.next();
            values.any(|value| Some(value) != first)
        };
        let ids = || 0..self.columns.len();
        let folds = ids()
            .filter(|id| names::is_fold(&names::loose(&self.columns[*id].name)))
            .find(varies);
        folds.or_else(|| ids().find(|id| self.columns[*id].role == Role::Seed))
    }
}
