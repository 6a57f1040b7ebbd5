//! `dfs token`: creates, lists, renews and revokes the tokens that callers from other machines show.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, Subcommand};
use dfs_protocol::proto::Token;
use dfs_protocol::token::{Application, Grant, Issued, Lifetime, ROUTE};
use dfs_protocol::{now_ms, parse_duration, resolve};
use reqwest::Method;

use super::remote::Remote;
use super::{Out, date, print_json};

#[derive(Subcommand)]
pub enum TokenCommand {
    /// Makes a token, writes it to a token file, and prints its URL form
    Create {
        /// Whom the token's holder acts as
        user: String,
        /// The token file to write, for $HADOOP_TOKEN_FILE_LOCATION
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
        /// Also let the holder run jobs, which is to run code on the workers
        #[arg(long)]
        jobs: bool,
        #[command(flatten)]
        ttl: Ttl,
        /// A further HOST:PORT or nameservice that clients know the cluster by
        #[arg(long = "service", value_name = "NAME")]
        services: Vec<String>,
    },
    /// Lists your tokens, or as the superuser everyone's
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Sets a token to expire --ttl from now. Its holder's copy stays good
    Renew {
        #[command(flatten)]
        token: Named,
        #[command(flatten)]
        ttl: Ttl,
    },
    /// Voids a token at once, on open connections too
    Revoke {
        #[command(flatten)]
        token: Named,
    },
}

#[derive(Args)]
pub struct Ttl {
    /// How long the token lasts, such as 12h or 90d
    #[arg(long, value_name = "TIME", default_value = "30d", value_parser = |text: &str| parse_duration(text, Duration::from_secs(1)))]
    ttl: Duration,
}

#[derive(Args)]
pub struct Named {
    /// The token's id, as `dfs token list` shows it, or its token file
    #[arg(value_name = "ID|FILE")]
    token: String,
}

impl Ttl {
    fn lifetime(&self) -> Lifetime {
        Lifetime { ttl_ms: self.ttl.as_millis() as u64 }
    }
}

impl Named {
    fn id(&self) -> Result<u32> {
        let from_file = |_| {
            // What is typed here by mistake may be the token itself, so no message repeats it.
            let tokens = Token::read_file(Path::new(&self.token)).unwrap_or_default();
            tokens
                .iter()
                .find_map(Token::id)
                .context("name the token by its id in `dfs token list`, or by its token file")
        };
        self.token.parse().or_else(from_file)
    }
}

pub async fn run(remote: &Remote, command: TokenCommand, out: Out<'_>) -> Result<()> {
    match command {
        TokenCommand::Create { user, out: file, jobs, ttl, services } => {
            let token = create(remote, &Application { user, jobs, lifetime: ttl.lifetime() }, &file, services).await?;
            Ok(writeln!(out, "{token}")?)
        }
        TokenCommand::List { json } => {
            let mut grants: Vec<Grant> = remote.list(ROUTE).await?;
            grants.sort_by_key(|grant| grant.issued);
            if json { print_json(&grants, out) } else { print_table(&grants, out) }
        }
        TokenCommand::Renew { token, ttl } => {
            let route = format!("{ROUTE}/{}/renew", token.id()?);
            print_table(
                &[remote.send(Method::POST, &route, |post| post.json(&ttl.lifetime())).await?.json().await?],
                out,
            )
        }
        TokenCommand::Revoke { token } => {
            remote.send(Method::DELETE, &format!("{ROUTE}/{}", token.id()?), |request| request).await?;
            Ok(())
        }
    }
}

async fn create(remote: &Remote, application: &Application, out: &Path, given: Vec<String>) -> Result<String> {
    ensure!(out.is_file() || !out.exists(), "{} is not a plain file", out.display());
    if let Some(name) = given.iter().find(|name| name.is_empty() || name.contains(['/', ','])) {
        bail!("--service takes one HOST:PORT or nameservice, not {name:?}");
    }
    // The file comes first, so that no token is made which nobody holds. It is private from its creation.
    let cannot_write = || format!("cannot write {}", out.display());
    let draft = tempfile::NamedTempFile::new_in(std::path::absolute(out)?.parent().unwrap_or(out));
    let mut draft = draft.with_context(cannot_write)?;
    let Issued { grant, token, services } =
        remote.send(Method::POST, ROUTE, |post| post.json(application)).await?.json().await?;

    let cluster = remote.fs.url().trim_start_matches("hdfs://").split(',');
    let dialled = cluster.chain(remote.fs.namenodes()).chain(remote.fs.config().list("dfs.nameservices"));
    let mut names: BTreeSet<_> = services.into_iter().chain(given).chain(dialled.map(str::to_owned)).collect();
    // Java looks a token up by the address that a name resolves to.
    names.extend(Vec::from_iter(names.iter().filter_map(|name| Some(resolve(name).ok()?.to_string()))));
    draft.write_all(&Token::from_url(&token)?.to_file(names.iter().map(String::as_str))).with_context(cannot_write)?;
    draft.as_file().sync_all().and_then(|()| Ok(draft.persist(out)?)).with_context(cannot_write)?;

    eprintln!("token {} for {} expires {}", grant.id, grant.user, date(grant.expires));
    eprintln!("{} holds it for: {}", out.display(), Vec::from_iter(names).join(" "));
    Ok(token)
}

fn print_table(grants: &[Grant], out: Out) -> Result<()> {
    writeln!(out, "{:<10}  {:<7}  {:<28}  {:<4}  USER", "ID", "STATE", "EXPIRES", "JOBS")?;
    for Grant { id, user, expires, jobs, .. } in grants {
        let (state, jobs) = (if *expires > now_ms() { "good" } else { "expired" }, if *jobs { "yes" } else { "no" });
        writeln!(out, "{id:<10}  {state:<7}  {:<28}  {jobs:<4}  {user}", date(*expires))?;
    }
    Ok(())
}
