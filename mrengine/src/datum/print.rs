//! Prints keys and values as Hadoop's `TextOutputFormat` prints their Writables.

use dfs_client::sequence_file::Value;
use serde::Serialize;

use super::DatumError;
use super::walk::{Event, Visitor, walk};
use crate::short::append;

/// Appends a line: the fields of `key`, `separator`, the fields of `value`.
///
/// Tabs separate fields, and commas the items of a list. `()` takes no field, and `None` an empty one.
#[inline]
pub(crate) fn print_line<K, V>(key: &K, value: &V, separator: &[u8], out: &mut Vec<u8>) -> Result<(), DatumError>
where
    K: Serialize + ?Sized,
    V: Serialize + ?Sized,
{
    let mut printer = Printer { out, gap: None, lists: 0, binary: false };
    walk(key, &mut printer)?;
    printer.gap = printer.gap.map(|_| separator);
    walk(value, &mut printer)?;
    printer.out.push(b'\n');
    Ok(())
}

struct Printer<'a> {
    out: &'a mut Vec<u8>,
    /// What goes before the next field.
    gap: Option<&'a [u8]>,
    lists: usize,
    binary: bool,
}

impl Printer<'_> {
    #[inline(always)]
    fn field(&mut self) -> &mut Vec<u8> {
        match self.gap {
            Some(&[byte]) => self.out.push(byte),
            Some(gap) => self.out.extend_from_slice(gap),
            None => {}
        }
        self.end_field();
        self.out
    }

    #[inline(always)]
    fn end_field(&mut self) {
        self.gap = Some(if self.lists == 0 { b"\t" } else { b"," });
    }

    #[inline(always)]
    fn integer(&mut self, value: impl itoa::Integer) {
        append(self.field(), itoa::Buffer::new().format(value).as_bytes());
    }
}

impl Visitor for Printer<'_> {
    #[inline(always)]
    fn visit(&mut self, event: Event<'_>) {
        match event {
            Event::Binary => self.binary = true,
            Event::Text(bytes) if self.binary => {
                self.binary = false;
                Value::Bytes(bytes).write_text(self.field());
            }
            Event::Text(text) => append(self.field(), text),
            Event::Bool(value) => Value::Boolean(value).write_text(self.field()),
            Event::Signed(value, ..=8) => self.integer(value as i64),
            Event::Signed(value, _) => self.integer(value),
            Event::Unsigned(value, ..=8) => self.integer(value as u64),
            Event::Unsigned(value, _) => self.integer(value),
            Event::Float(value) => Value::Float(value).write_text(self.field()),
            Event::Double(value) => Value::Double(value).write_text(self.field()),
            Event::Char(value) => self.field().extend_from_slice(value.encode_utf8(&mut [0; 4]).as_bytes()),
            Event::Variant(_, name) => self.field().extend_from_slice(name.as_bytes()),
            Event::None => _ = self.field(),
            Event::OpenList => {
                self.field();
                self.gap = None;
                self.lists += 1;
            }
            Event::CloseList => {
                self.lists -= 1;
                self.end_field();
            }
            Event::Unit | Event::Some | Event::Open | Event::Field | Event::Close | Event::Item | Event::Reverse => {}
        }
    }
}
