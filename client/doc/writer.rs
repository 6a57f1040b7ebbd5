async fn keep_a_log(fs: &dfs_client::FileSystem) -> dfs_client::Result<()> {
    let mut log = fs.create("/logs/today", &Default::default()).await?;
    log.write_all(b"started\n").await?;
    log.hsync().await?;
    assert_eq!(fs.read("/logs/today").await?, b"started\n");
    log.write_all(b"stopped\n").await?;
    log.close().await
}
