# Example rules for Prometheus, for one cluster whose scrape jobs have names that start with "dfs".
groups:
  - name: dfs
    rules:
      - alert: DfsNoLeader
        expr: absent(dfs_namenode_leader == 1)
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "No namenode leads, so no file can be opened." }
      - alert: DfsBlocksUnreadable
        expr: sum(dfs_blocks{state=~"missing|corrupt"}) > 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "{{ $value }} blocks cannot be read. `dfs fsck /` names their files." }
      - alert: DfsBlocksShortOfReplicas
        expr: dfs_blocks{state="under_replicated"} > 0
        for: 30m
        labels: { severity: warning }
        annotations: { summary: "{{ $value }} blocks are short of replicas." }
      - alert: DfsNodeDown
        expr: up{job=~"dfs.*"} == 0 or dfs_datanode_registered == 0
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} is down, or cannot reach a namenode." }
      - alert: DfsDiskFailed
        expr: dfs_datanode_failed_directories > 0
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} has lost a disk." }
      - alert: DfsSpaceLow
        expr: dfs_remaining_bytes / dfs_capacity_bytes < 0.1
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "{{ $value | humanizePercentage }} of the cluster's space is free." }
      - alert: DfsSafeMode
        expr: dfs_namenode_safe_mode == 1
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "Files cannot change. `dfs admin safemode leave` ends that." }
      - alert: DfsCallsSlow
        expr: histogram_quantile(0.99, sum by (instance, le) (rate(dfs_rpc_duration_seconds_bucket[5m]))) > 1
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "One call in a hundred takes over a second on {{ $labels.instance }}." }
