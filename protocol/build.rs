//! Generates the wire types from `proto/`, without `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let files = protox::compile(["rpc.proto", "namenode.proto", "datanode.proto"], ["proto"])?;
    Ok(prost_build::Config::new().compile_fds(files)?)
}
