//! Runs the examples in the crate's documentation.

include!("../../client/doc/first_file.rs");
include!("../../client/doc/file_system.rs");
include!("../../client/doc/reader.rs");
include!("../../client/doc/writer.rs");
include!("../../client/doc/blocking.rs");

#[test]
fn the_documented_examples_run() {
    let cluster = super::small_blocks(1);
    let (url, fs) = (cluster.url(), super::connect(&cluster, &[]));
    squares(&url).unwrap();
    dfs_client::blocking::block_on(async {
        first_file(&url).await.unwrap();
        file_a_report(&url).await.unwrap();
        read_in_pieces(fs.as_async()).await.unwrap();
        keep_a_log(fs.as_async()).await.unwrap();
    });
}
