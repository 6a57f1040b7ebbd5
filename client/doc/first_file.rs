/// `url` is such as `hdfs://127.0.0.1:8020`.
async fn first_file(url: &str) -> dfs_client::Result<()> {
    let fs = dfs_client::FileSystem::connect(url).await?;
    fs.write("/greetings/hello.txt", b"hello\n").await?;
    let found = fs.glob("/greetings/*.txt").await?;
    assert_eq!(fs.read(&found[0].path).await?, b"hello\n");
    Ok(())
}
