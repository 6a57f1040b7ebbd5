//! Joins two inputs in the reducer: `join [--local] CUSTOMERS ORDERS OUTPUT`.
//!
//! A customer is `id, name` and an order is `customer id, details`. The output is `id, name, details`. Orders of no
//! known customer go to the named output `unmatched`.

use dfs_mrengine::{
    Emit, Group, Job, JobArgs, KeyValueLines, Mapper, Reducer, Result, Task, Text, TextOutput, TextRef,
};
use dfs_mrengine::{Writer, bail};
use serde::{Deserialize, Serialize};

/// Variants sort in this order, so a customer comes before that customer's orders, and no order need be held.
#[derive(Clone, Copy, Serialize, Deserialize)]
enum Side {
    Customer,
    Order,
}

type Tagged = (Text, Side);

impl Mapper for Side {
    type In = KeyValueLines;
    type Key = Tagged;
    type Value = Text;

    fn map(&mut self, (id, rest): (&TextRef, &TextRef), out: &mut impl Emit<Tagged, Text>) -> Result<()> {
        out.emit_ref(&(id.to_owned(), *self), rest);
        Ok(())
    }
}

#[derive(Default)]
struct Join {
    unmatched: Option<Writer<Text, Text>>,
}

impl Reducer<Tagged, Text> for Join {
    type Key = Text;
    type Value = (Text, Text);

    fn setup(&mut self, task: &Task) -> Result<()> {
        self.unmatched = Some(Writer::named(task, "unmatched", TextOutput)?);
        Ok(())
    }

    fn reduce(&mut self, group: &mut Group<Tagged, Text>, out: &mut impl Emit<Text, (Text, Text)>) -> Result<()> {
        let mut name: Option<Text> = None;
        while let Some(((id, side), text)) = group.next() {
            match (side, &name) {
                (Side::Customer, None) => name = Some(text.clone()),
                (Side::Customer, Some(_)) => bail!("two customers have the id {id}"),
                (Side::Order, Some(name)) => out.emit(id, (name.clone(), text.clone())),
                (Side::Order, None) => self.unmatched.iter_mut().for_each(|file| file.emit_ref(id, text)),
            }
        }
        Ok(())
    }

    fn cleanup(&mut self, _: &mut impl Emit<Text, (Text, Text)>) -> Result<()> {
        self.unmatched.take().map_or(Ok(0), Writer::finish).map(drop)
    }
}

pub fn job(args: &JobArgs) -> Result<Job> {
    let [customers, orders] = args.inputs.as_slice() else { bail!("the job takes CUSTOMERS ORDERS OUTPUT") };
    let both = Job::map(&[customers], Side::Customer).input(&[orders], Side::Order);
    Ok(both.group_by_fields(1).reduce_with(Join::default, TextOutput))
}

fn main() -> std::process::ExitCode {
    dfs_mrengine::main(job)
}
