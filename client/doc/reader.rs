async fn read_in_pieces(fs: &dfs_client::FileSystem) -> dfs_client::Result<()> {
    fs.write("/table", b"rows and rows and a footer").await?;
    let mut reader = fs.open("/table").await?;
    assert_eq!(reader.read_at(reader.len() - 6, 6).await?, "footer");
    let mut total = 0;
    while let Some(chunk) = reader.next_chunk().await? {
        total += chunk.len();
    }
    assert_eq!(total, 26);
    Ok(())
}
