FROM rust:1.100-trixie AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked && strip target/release/dfs

FROM debian:trixie-slim
# curl is for health checks. A new volume takes its owner from /data.
RUN apt-get update && apt-get install --yes --no-install-recommends curl && rm -r /var/lib/apt/lists \
    && useradd --uid 10000 --user-group --home-dir /data dfs \
    && install --directory --owner dfs --group dfs --mode 700 /data
COPY --from=build /source/target/release/dfs /usr/local/bin/dfs
USER 10000:10000
WORKDIR /data
ENTRYPOINT ["dfs"]
