async fn file_a_report(url: &str) -> dfs_client::Result<()> {
    use dfs_client::{Config, Credentials, FileSystem};

    let config = Config::default().with("dfs.replication", 2);
    let fs = FileSystem::new(Some(url), &config, Credentials::from_env())?;
    fs.write("/incoming/january.csv", b"1,2\n").await?;
    fs.mkdirs("/reports/2027").await?;
    fs.rename("/incoming/january.csv", "/reports/2027/january.csv").await?;
    let entries = fs.list("/reports/2027").await?;
    assert_eq!((entries[0].name(), entries[0].len, entries[0].replication), ("january.csv", 4, 2));
    Ok(())
}
