//! The sort benchmark's three jobs. `interop/test_job_output.py` compares their rows and sums with Hadoop's.

use super::*;

#[test]
fn generated_rows_are_sorted_and_validated() {
    let cluster = workers(2, 1, &[]);
    dfs(&cluster, "job run teragen -D mapreduce.job.maps=3 10k /rows").ok();
    dfs(&cluster, "job run terasort --reducers 4 /rows /sorted").ok();
    dfs(&cluster, "job run teravalidate /sorted /report").ok();

    let generated = cluster.cat("/rows/part-*");
    let mut rows: Vec<_> = generated.chunks(100).collect();
    rows.sort();
    assert_eq!(rows.len(), 10_000);
    assert!(cluster.cat("/sorted/part-*") == rows.concat());
    let parts = client(&cluster).filesystem().glob("/sorted/part-*").unwrap();
    assert!(parts.len() == 4 && parts.iter().all(|part| part.len > 150_000), "the parts are uneven: {parts:?}");
    let crc32 = |row: &&[u8]| {
        let mut crc = flate2::Crc::new();
        crc.update(row);
        u64::from(crc.sum())
    };
    assert_eq!(output(&cluster, "/report"), format!("checksum\t{:x}\n", rows.iter().map(crc32).sum::<u64>()));

    dfs(&cluster, "job run teravalidate /rows /unsorted").fails_with("misorder");
    dfs(&cluster, "mv /sorted/part-r-00000 /sorted/part-r-00009").ok();
    dfs(&cluster, "job run teravalidate /sorted /swapped").fails_with("/sorted/part-r-00009, byte 0: misorder");
}
