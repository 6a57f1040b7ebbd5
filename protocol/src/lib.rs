//! What the processes of a dfs cluster must agree on.
