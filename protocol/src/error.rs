//! The one error type, which crosses the wire as a Hadoop exception class and a message.

use std::fmt::Display;
use std::io;

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

macro_rules! error_kinds {
    ($($(#[$doc:meta])* $kind:ident = $class:literal,)*) => {
        /// What went wrong. Each kind is one of the exception classes that Hadoop's clients tell apart.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum ErrorKind { $($(#[$doc])* $kind,)* }

        impl ErrorKind {
            /// The full name of the Java class that stands for this kind.
            pub fn java_class(self) -> &'static str {
                match self { $(Self::$kind => $class,)* }
            }

            /// The kind that a Java class stands for. An unknown class is [`ErrorKind::Io`].
            pub fn from_java_class(class: &str) -> Self {
                match class { $($class => Self::$kind,)* _ => Self::Io }
            }
        }
    };
}

error_kinds! {
    /// The path or object does not exist.
    NotFound = "java.io.FileNotFoundException",
    /// The path or object exists already.
    AlreadyExists = "org.apache.hadoop.fs.FileAlreadyExistsException",
    /// One of the path's parents is a file.
    ParentNotDirectory = "org.apache.hadoop.fs.ParentNotDirectoryException",
    /// The path is a file where a directory is needed.
    NotDirectory = "org.apache.hadoop.fs.PathIsNotDirectoryException",
    /// The directory has entries, and the delete is not recursive.
    DirectoryNotEmpty = "org.apache.hadoop.fs.PathIsNotEmptyDirectoryException",
    /// The path is malformed.
    InvalidPath = "org.apache.hadoop.fs.InvalidPathException",
    /// A name in the path is over the limit.
    NameTooLong = "org.apache.hadoop.hdfs.protocol.FSLimitException$PathComponentTooLongException",
    /// The directory holds as many entries as it may.
    DirectoryFull = "org.apache.hadoop.hdfs.protocol.FSLimitException$MaxDirectoryItemsExceededException",
    /// The caller may not do this.
    AccessControl = "org.apache.hadoop.security.AccessControlException",
    /// A token is altered, expired or meant for something else.
    InvalidToken = "org.apache.hadoop.security.token.SecretManager$InvalidToken",
    /// The ACL would be invalid.
    Acl = "org.apache.hadoop.hdfs.protocol.AclException",
    /// The inode has no such extended attribute.
    XAttrNotFound = "org.apache.hadoop.hdfs.protocol.XAttrNotFoundException",
    /// Another writer holds the file.
    AlreadyBeingCreated = "org.apache.hadoop.hdfs.protocol.AlreadyBeingCreatedException",
    /// The writer no longer holds the file.
    LeaseExpired = "org.apache.hadoop.hdfs.server.namenode.LeaseExpiredException",
    /// The file is being recovered from its last writer; try again shortly.
    RecoveryInProgress = "org.apache.hadoop.hdfs.protocol.RecoveryInProgressException",
    /// HDFS has not heard of the previous block yet; try again shortly. A dfs namenode never says this.
    NotReplicatedYet = "org.apache.hadoop.hdfs.server.namenode.NotReplicatedYetException",
    /// The datanode has no such replica.
    ReplicaNotFound = "org.apache.hadoop.hdfs.server.datanode.ReplicaNotFoundException",
    /// No replica of a block can be read.
    BlockMissing = "org.apache.hadoop.hdfs.BlockMissingException",
    /// Data does not match its checksum.
    Checksum = "org.apache.hadoop.fs.ChecksumException",
    /// The data ends too early.
    UnexpectedEof = "java.io.EOFException",
    /// The disk is full.
    DiskFull = "org.apache.hadoop.util.DiskChecker$DiskOutOfSpaceException",
    /// An argument is out of range or malformed.
    IllegalArgument = "org.apache.hadoop.HadoopIllegalArgumentException",
    /// The same, in the places where HDFS throws Java's own class.
    JavaIllegalArgument = "java.lang.IllegalArgumentException",
    /// The call needs a feature that dfs lacks.
    Unsupported = "java.lang.UnsupportedOperationException",
    /// The server has no such RPC method.
    NoSuchMethod = "org.apache.hadoop.ipc.RpcNoSuchMethodException",
    /// The server does not speak that RPC protocol.
    NoSuchProtocol = "org.apache.hadoop.ipc.RpcNoSuchProtocolException",
    /// This namenode does not lead; ask another.
    Standby = "org.apache.hadoop.ipc.StandbyException",
    /// Nothing was done; ask the same server again shortly.
    Retriable = "org.apache.hadoop.ipc.RetriableException",
    /// The namenode takes no changes for now.
    SafeMode = "org.apache.hadoop.hdfs.server.namenode.SafeModeException",
    /// The server could not be reached, so the request was not sent.
    Unreachable = "java.net.ConnectException",
    /// The connection broke or fell silent, so the request may or may not have taken effect.
    Disconnected = "java.net.SocketException",
    /// Anything else.
    Io = "java.io.IOException",
}

/// A failure: its kind, and a message that names the thing and the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    /// An error of the given kind.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// An error of kind [`ErrorKind::Io`].
    pub fn io(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Io, message)
    }

    /// An error of kind [`ErrorKind::IllegalArgument`].
    pub fn illegal(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::IllegalArgument, message)
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The text for a person.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The same error, with `subject: ` before its message.
    pub fn context(self, subject: impl Display) -> Self {
        Self::new(self.kind, format!("{subject}: {}", self.message))
    }
}

/// Says what a failure was about.
pub trait Context<T> {
    /// Puts `subject: ` before the error's message.
    fn about(self, subject: impl Display) -> Result<T>;
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    fn about(self, subject: impl Display) -> Result<T> {
        self.map_err(|error| error.into().context(subject))
    }
}

/// The kinds that the standard library has a name for. The first row of a kind is the one it converts to.
const IO_KINDS: [(ErrorKind, io::ErrorKind); 16] = [
    (ErrorKind::NotFound, io::ErrorKind::NotFound),
    (ErrorKind::AlreadyExists, io::ErrorKind::AlreadyExists),
    (ErrorKind::ParentNotDirectory, io::ErrorKind::NotADirectory),
    (ErrorKind::DirectoryNotEmpty, io::ErrorKind::DirectoryNotEmpty),
    (ErrorKind::AccessControl, io::ErrorKind::PermissionDenied),
    (ErrorKind::UnexpectedEof, io::ErrorKind::UnexpectedEof),
    (ErrorKind::DiskFull, io::ErrorKind::StorageFull),
    (ErrorKind::DiskFull, io::ErrorKind::QuotaExceeded),
    (ErrorKind::IllegalArgument, io::ErrorKind::InvalidInput),
    (ErrorKind::Unsupported, io::ErrorKind::Unsupported),
    (ErrorKind::Unreachable, io::ErrorKind::ConnectionRefused),
    (ErrorKind::Unreachable, io::ErrorKind::HostUnreachable),
    (ErrorKind::Unreachable, io::ErrorKind::NetworkUnreachable),
    (ErrorKind::Disconnected, io::ErrorKind::ConnectionReset),
    (ErrorKind::Disconnected, io::ErrorKind::BrokenPipe),
    (ErrorKind::Disconnected, io::ErrorKind::TimedOut),
];

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        error.downcast::<Self>().unwrap_or_else(|error| {
            let kind = IO_KINDS.iter().find(|row| row.1 == error.kind()).map_or(ErrorKind::Io, |row| row.0);
            let text = error.to_string();
            Self::new(kind, text.split(" (os error ").next().unwrap_or_default())
        })
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::new(IO_KINDS.iter().find(|row| row.0 == error.kind).map_or(io::ErrorKind::Other, |row| row.1), error)
    }
}

impl From<rustix::io::Errno> for Error {
    fn from(errno: rustix::io::Errno) -> Self {
        io::Error::from(errno).into()
    }
}

impl From<prost::DecodeError> for Error {
    fn from(error: prost::DecodeError) -> Self {
        Self::io(error.to_string())
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::io(format!("malformed JSON: {error}"))
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::io(error.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kind_survives_a_trip_through_io_error() {
        let error = Error::new(ErrorKind::Checksum, "bad chunk");
        assert_eq!(Error::from(io::Error::from(error.clone())), error);
    }

    #[test]
    fn os_error_reads_as_a_sentence() {
        let error = Err::<(), _>(rustix::io::Errno::NOSPC).about("/data").unwrap_err();
        assert_eq!(error, Error::new(ErrorKind::DiskFull, "/data: No space left on device"));
    }
}
