fn squares(url: &str) -> std::io::Result<()> {
    use std::io::{BufRead, Write};

    let fs = dfs_client::blocking::FileSystem::connect(url)?;
    let mut file = fs.create("/squares.txt", &Default::default())?;
    for n in 1..=10 {
        writeln!(file, "{}", n * n)?;
    }
    file.close()?;
    assert_eq!(fs.open("/squares.txt")?.lines().count(), 10);
    Ok(())
}
