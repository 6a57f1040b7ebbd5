//! What the built-in jobs do beyond the golden cases.

use super::*;

#[test]
fn sort_gives_each_reducer_an_even_range() {
    let mut random = fastrand::Rng::with_seed(5);
    let mut lines: Vec<String> = (0..20_000).map(|_| format!("{}\t \n", random.u32(..))).collect();
    for _shuffled_then_sorted in 0..2 {
        let bench = Bench::with(lines.concat()).and("empty.txt", "");
        bench.run(built_in("sort"), &format!("mapreduce.job.reduces=4 {SPLIT_SIZE}=50k"));
        lines.sort();
        assert!(bench.output() == lines.concat());
        let sizes: Vec<usize> = bench.parts().iter().map(Vec::len).collect();
        assert!(2 * sizes.iter().min().unwrap() > *sizes.iter().max().unwrap(), "{sizes:?}");
    }
}

#[test]
fn sort_orders_lines_that_differ_only_far_from_their_start() {
    let mut random = fastrand::Rng::with_seed(9);
    let mut part = || ["", "\0", "a", "aaaaaaaaa", "aaaaaaaaaaaaaaaaaaab"][random.usize(..5)];
    let mut lines: Vec<String> =
        (0..3000).map(|_| format!("http://example/{}{}{}{}", part(), part(), part(), part())).collect();
    let bench = Bench::with(lines.join("\n"));
    bench.run(built_in("sort"), &format!("mapreduce.job.reduces=7 {SPLIT_SIZE}=50k"));
    lines.sort();
    assert!(bench.output().lines().eq(&lines));
}

#[test]
fn sort_copes_with_fewer_lines_than_reducers() {
    for (text, expected) in [("", ""), ("\n\n", "\n\n"), ("b\na", "a\nb\n")] {
        let bench = Bench::with(text);
        bench.run(built_in("sort"), "mapreduce.job.reduces=5");
        assert_eq!((bench.parts().len(), bench.output().as_str()), (5, expected));
    }
}

#[test]
fn grep_lists_matches_by_count() {
    let bench = Bench::with("id=b id=a\nnothing\nid=c id=c");
    bench.run(built_in("grep"), r"mapreduce.mapper.regex=id=(\w)");
    assert_eq!(bench.output(), "2\tid=c\n1\tid=a\n1\tid=b\n");
    bench.run(built_in("grep"), r"mapreduce.mapper.regex=id=(\w) mapreduce.mapper.regexmapper..group=1");
    assert_eq!(bench.output(), "2\tc\n1\ta\n1\tb\n");
    bench.fails(built_in("grep"), "mapreduce.mapper.regex=(", &["unclosed group"]);
}

#[test]
fn grep_orders_more_matches_than_fit_in_memory() {
    let bench = Bench::with((0..30_000).map(|number| format!("{:040}\n", number % 29_999)).collect::<String>());
    bench.run(built_in("grep"), "mapreduce.mapper.regex=.+ mapreduce.task.io.sort.mb=1");
    let expected: String = (0..29_999).map(|number| format!("{}\t{number:040}\n", 1 + u8::from(number == 0))).collect();
    assert!(bench.output() == expected);
}

#[test]
fn weblog_counts_distinct_visitors_visits_and_addresses() {
    let row = |[province, visitor, session, address]: [&str; 4]| {
        let mut fields = [""; 30];
        (fields[1], fields[5], fields[10], fields[13], fields[23]) = ("/", visitor, session, address, province);
        fields.join("\t") + "\n"
    };
    let rows =
        [["2", "u", "s", "ip"], ["2", "u", "t", "ip"], ["2", "v", "w", ""], ["1", "u", "s", "ip"], ["2", "", "", ""]];
    let bench = Bench::with(rows.map(row).concat());
    bench.run(built_in("weblog"), &format!("mapreduce.weblog.visitors=true mapreduce.job.reduces=2 {SPLIT_SIZE}=40"));
    assert_eq!(bench.parts(), [b"2\t4\t2\t3\t1\n", b"1\t1\t1\t1\t1\n"]);
}

#[test]
fn older_names_of_settings_are_obeyed() {
    let bench = Bench::with("a b");
    bench.run(built_in("wordcount"), "mapred.reduce.tasks=3 mapred.output.compress=true");
    assert!(bench.path("out/part-r-00002.deflate").is_file());
}
