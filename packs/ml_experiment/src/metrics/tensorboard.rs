//! TensorBoard event files: checksummed TFRecords, each an `Event` protocol buffer.
//!
//! Field numbers are those of TensorBoard's `event.proto`, `summary.proto` and `tensor.proto`.

use super::{
    ReadError,
    kind::Kind,
    names::STEP,
    sheet::Sheet,
    source::{MAX_RECORD, Source},
};

/// A length and its checksum.
const HEADER: usize = 12;
const CHECKSUM: usize = 4;

const CRC32C: [u32; 256] = {
    let mut table = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        let (mut crc, mut bit) = (byte as u32, 0);
        while bit < 8 {
            crc = (crc >> 1) ^ ((crc & 1) * 0x82F6_3B78);
            bit += 1;
        }
        table[byte] = crc;
        byte += 1;
    }
    table
};

/// The data, if the masked checksum at its end is right.
fn checked(framed: &[u8]) -> Option<&[u8]> {
    let (data, stated) = framed.split_last_chunk::<CHECKSUM>()?;
    let crc = !data.iter().fold(!0, |crc: u32, &byte| {
        CRC32C[usize::from(crc as u8 ^ byte)] ^ (crc >> 8)
    });
    (crc.rotate_right(15).wrapping_add(0xA282_EAD8) == u32::from_le_bytes(*stated)).then_some(data)
}

fn record_length(bytes: &[u8]) -> Option<u64> {
    Some(u64::from_le_bytes(
        *checked(bytes.get(..HEADER)?)?.first_chunk()?,
    ))
}

pub fn recognises(head: &[u8]) -> bool {
    record_length(head).is_some()
}

pub fn read(source: &mut Source, sheet: &mut Sheet) -> Result<(), ReadError> {
    sheet.file.format = "tensorboard";
    sheet.kind = Kind::Log;
    let mut number = 0;
    while source.need(1)? {
        number += 1;
        source.need(HEADER)?;
        let mut size = HEADER;
        if let Some(length) = record_length(source.rest()) {
            if length > MAX_RECORD as u64 {
                return Err(ReadError::too_large("a record of more than 64 MiB"));
            }
            size += length as usize + CHECKSUM;
            source.need(size)?;
        }
        if let Some(event) = source.rest().get(HEADER..size).and_then(checked) {
            read_event(event, sheet, number)?;
            source.skip(size);
        } else if source.rest().len() < size || only_zeros_follow(source, size)? {
            sheet.warn_torn("record", number);
            break;
        } else {
            let message = format!("record {number} fails its checksum, so the file is damaged");
            return Err(ReadError::malformed(
                message,
                "Copy the event file again, as binary.",
            ));
        }
    }
    Ok(())
}

/// A crash can leave the end of a file filled with zeros.
fn only_zeros_follow(source: &mut Source, size: usize) -> Result<bool, ReadError> {
    source.skip(size);
    while source.rest().iter().all(|&byte| byte == 0) {
        source.skip(source.rest().len());
        if !source.more()? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn read_event(event: &[u8], sheet: &mut Sheet, number: u64) -> Result<(), ReadError> {
    let (mut step, mut summary) = (0, &[][..]);
    for (field, whole, bytes) in Fields(event) {
        match field {
            2 => step = whole as i64,
            5 => summary = bytes,
            _ => {}
        }
    }
    for (_, _, value) in Fields(summary).filter(|field| field.0 == 1) {
        let (mut tag, mut scalar) = (&[][..], None);
        for (field, _, bytes) in Fields(value) {
            match field {
                1 => tag = bytes,
                2 => scalar = float(bytes),
                8 => scalar = tensor_scalar(bytes),
                _ => {}
            }
        }
        if let Some(scalar) = scalar.filter(|_| !tag.starts_with(b"_hparams_")) {
            (sheet.row.at.step, sheet.row.at.axis) = (step as f64, STEP);
            let id = sheet.column(tag, None)?;
            if sheet.columns[id].read {
                sheet.row.cells.push((id, scalar));
            }
            sheet.end_row(number)?;
        }
    }
    Ok(())
}

fn float(bytes: &[u8]) -> Option<f64> {
    match bytes.try_into() {
        Ok(single) => Some(f32::from_le_bytes(single).into()),
        Err(_) => Some(f64::from_le_bytes(bytes.try_into().ok()?)),
    }
}

/// The value of a float or double tensor with one element, which is how TensorFlow 2 logs a scalar.
fn tensor_scalar(tensor: &[u8]) -> Option<f64> {
    let (mut size, mut content) = (None, None);
    for (field, whole, bytes) in Fields(tensor) {
        match (field, whole) {
            (1, 1) => size = Some(4),
            (1, 2) => size = Some(8),
            (4..=6, _) if content.replace(bytes).is_some() => return None,
            _ => {}
        }
    }
    content
        .filter(|bytes| Some(bytes.len()) == size)
        .and_then(float)
}

/// A message's fields: number, then a varint's value or any other type's bytes.
struct Fields<'a>(&'a [u8]);

impl Fields<'_> {
    fn varint(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = *self.0.split_off_first()?;
            value |= u64::from(byte & 0x7F) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = (u64, u64, &'a [u8]);

    fn next(&mut self) -> Option<Self::Item> {
        let key = self.varint()?;
        let length = match key & 7 {
            0 => return Some((key >> 3, self.varint()?, &[])),
            1 => 8,
            2 => usize::try_from(self.varint()?).ok()?,
            5 => 4,
            _ => return None,
        };
        Some((key >> 3, 0, self.0.split_off(..length)?))
    }
}
