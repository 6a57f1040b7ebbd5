//! The jobs of the example programs.

#[path = "../../examples/join.rs"]
#[expect(dead_code, reason = "its `main` is not called")]
mod join;
#[path = "../../examples/top_readings.rs"]
#[expect(dead_code, reason = "its `main` is not called")]
mod top_readings;

use super::*;

#[test]
fn join_matches_orders_to_customers_and_sets_the_rest_aside() {
    let job = |args: &JobArgs| {
        join::job(&JobArgs::new(["a.txt", "orders"].map(|name| format!("{}/{name}", args.inputs[0])), &args.output))
    };
    let bench = Bench::with("2\tBo\n1\tAda\n3\tCy\n").and("orders", "2\ttea\n9\tink\n1\tpen\tblue\n2\tjam\n");
    bench.run(job, "");
    assert_eq!(bench.output(), "1\tAda\tpen\tblue\n2\tBo\ttea\n2\tBo\tjam\n");
    assert_eq!(fs::read_to_string(bench.path("out/unmatched-r-00000")).unwrap(), "9\tink\n");
    bench.and("a.txt", "1\tAda\n1\tBo\n").fails(job, "", &["two customers have the id 1"]);
}

#[test]
fn top_readings_keeps_the_highest_of_each_sensor() {
    let bench = Bench::with("b\t-4\na\t7\na\t10\nb\tnone\na\t-20\na\t9\n");
    assert_eq!(bench.run(top_readings::job, "top=2").counters.get("Readings", "NOT_NUMBER"), 1);
    assert_eq!(bench.output(), "a\t10\na\t9\nb\t-4\n");
}
