//! The fields that mrkit uses of the messages in Hadoop's `yarn_protos.proto` and
//! `yarn_service_protos.proto`. `required` makes prost send a field even when it is zero.

use std::fmt;

use hadoop_native::proto::common::TokenProto;
use prost::Message;

/// `YarnApplicationState`s from this one on are final.
pub const APPLICATION_FINISHED: i32 = 6;
pub const APPLICATION_KILLED: i32 = 8;
pub const FINAL_SUCCEEDED: i32 = 1;
pub const FINAL_FAILED: i32 = 2;
pub const FINAL_KILLED: i32 = 3;
pub const NODE_RUNNING: i32 = 2;
pub const PLAIN_FILE: i32 = 2;
pub const VISIBLE_TO_APPLICATION: i32 = 3;
pub const EXIT_PREEMPTED: i32 = -102;
/// The place that stands for every host.
pub const ANYWHERE: &str = "*";

impl fmt::Display for ApplicationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "application_{}_{:04}", self.cluster_started, self.id)
    }
}

#[derive(Clone, PartialEq, Eq, Hash, Message)]
pub struct ApplicationId {
    #[prost(int32, required, tag = "1")]
    pub id: i32,
    #[prost(int64, required, tag = "2")]
    pub cluster_started: i64,
}

#[derive(Clone, PartialEq, Eq, Hash, Message)]
pub struct AttemptId {
    #[prost(message, required, tag = "1")]
    pub application: ApplicationId,
    #[prost(int32, required, tag = "2")]
    pub number: i32,
}

#[derive(Clone, PartialEq, Eq, Hash, Message)]
pub struct ContainerId {
    #[prost(message, optional, tag = "1")]
    pub application: Option<ApplicationId>,
    #[prost(message, required, tag = "2")]
    pub attempt: AttemptId,
    #[prost(int64, required, tag = "3")]
    pub number: i64,
}

#[derive(Clone, PartialEq, Eq, Hash, Message)]
pub struct NodeId {
    #[prost(string, required, tag = "1")]
    pub host: String,
    #[prost(int32, required, tag = "2")]
    pub port: i32,
}

#[derive(Clone, Copy, Message)]
pub struct Resource {
    #[prost(int64, required, tag = "1")]
    pub mebibytes: i64,
    #[prost(int32, required, tag = "2")]
    pub cores: i32,
}

#[derive(Clone, Message)]
pub struct Priority {
    #[prost(int32, required, tag = "1")]
    pub value: i32,
}

/// A request or an answer of which nothing matters.
#[derive(Clone, Message)]
pub struct Empty {}

/// `GetNewApplicationResponse`
#[derive(Clone, Message)]
pub struct NewApplication {
    #[prost(message, required, tag = "1")]
    pub application: ApplicationId,
}

/// `SubmitApplicationRequest`
#[derive(Clone, Message)]
pub struct Submit {
    #[prost(message, required, tag = "1")]
    pub submission: Submission,
}

/// `ApplicationSubmissionContext`
#[derive(Clone, Message)]
pub struct Submission {
    #[prost(message, required, tag = "1")]
    pub application: ApplicationId,
    #[prost(string, required, tag = "2")]
    pub name: String,
    #[prost(string, required, tag = "3")]
    pub queue: String,
    #[prost(message, required, tag = "5")]
    pub launch: Launch,
    #[prost(bool, required, tag = "7")]
    pub is_unmanaged: bool,
    #[prost(int32, required, tag = "8")]
    pub attempts: i32,
    #[prost(message, required, tag = "9")]
    pub size: Resource,
    #[prost(string, required, tag = "10")]
    pub kind: String,
}

/// `GetApplicationReportRequest` and `KillApplicationRequest`
#[derive(Clone, Message)]
pub struct About {
    #[prost(message, required, tag = "1")]
    pub application: ApplicationId,
}

/// `GetApplicationReportResponse`
#[derive(Clone, Message)]
pub struct Reported {
    #[prost(message, required, tag = "1")]
    pub report: Report,
}

/// `ApplicationReport`
#[derive(Clone, Message)]
pub struct Report {
    #[prost(int32, required, tag = "8")]
    pub state: i32,
    #[prost(string, required, tag = "10")]
    pub diagnostics: String,
    #[prost(message, optional, tag = "19")]
    pub master_token: Option<TokenProto>,
}

/// `GetClusterNodesRequest`
#[derive(Clone, Message)]
pub struct NodeQuery {
    #[prost(int32, required, tag = "1")]
    pub state: i32,
}

/// `GetClusterNodesResponse`
#[derive(Clone, Message)]
pub struct Nodes {
    #[prost(message, repeated, tag = "1")]
    pub nodes: Vec<Node>,
}

/// `NodeReport`
#[derive(Clone, Message)]
pub struct Node {
    #[prost(message, required, tag = "1")]
    pub id: NodeId,
    #[prost(string, required, tag = "3")]
    pub rack: String,
    #[prost(message, required, tag = "5")]
    pub capacity: Resource,
}

/// `RegisterApplicationMasterRequest`
#[derive(Clone, Message)]
pub struct Register {
    #[prost(string, required, tag = "1")]
    pub host: String,
    #[prost(int32, required, tag = "2")]
    pub port: i32,
}

/// `RegisterApplicationMasterResponse`
#[derive(Clone, Message)]
pub struct Registered {
    #[prost(message, required, tag = "1")]
    pub largest_container: Resource,
}

/// `AllocateRequest`
#[derive(Clone, Message)]
pub struct Allocate {
    #[prost(message, repeated, tag = "1")]
    pub asks: Vec<Ask>,
    #[prost(message, repeated, tag = "2")]
    pub releases: Vec<ContainerId>,
    #[prost(message, required, tag = "3")]
    pub blacklist: Blacklist,
    #[prost(int32, required, tag = "4")]
    pub last_answer: i32,
    #[prost(float, required, tag = "5")]
    pub progress: f32,
}

/// `ResourceRequest`
#[derive(Clone, Message)]
pub struct Ask {
    #[prost(message, required, tag = "1")]
    pub priority: Priority,
    #[prost(string, required, tag = "2")]
    pub place: String,
    #[prost(message, required, tag = "3")]
    pub size: Resource,
    #[prost(int32, required, tag = "4")]
    pub count: i32,
}

/// `ResourceBlacklistRequest`
#[derive(Clone, Message)]
pub struct Blacklist {
    #[prost(string, repeated, tag = "1")]
    pub additions: Vec<String>,
}

/// `AllocateResponse`
#[derive(Clone, Message)]
pub struct Allocated {
    #[prost(int32, required, tag = "2")]
    pub number: i32,
    #[prost(message, repeated, tag = "3")]
    pub granted: Vec<Container>,
    #[prost(message, repeated, tag = "4")]
    pub ended: Vec<Ended>,
    #[prost(message, repeated, tag = "9")]
    pub node_tokens: Vec<NodeToken>,
    #[prost(message, optional, tag = "12")]
    pub master_token: Option<TokenProto>,
}

#[derive(Clone, Message)]
pub struct Container {
    #[prost(message, required, tag = "1")]
    pub id: ContainerId,
    #[prost(message, required, tag = "2")]
    pub node: NodeId,
    #[prost(message, required, tag = "6")]
    pub token: TokenProto,
}

/// `ContainerStatus`
#[derive(Clone, Message)]
pub struct Ended {
    #[prost(message, required, tag = "1")]
    pub id: ContainerId,
    #[prost(string, required, tag = "3")]
    pub diagnostics: String,
    #[prost(int32, required, tag = "4")]
    pub exit_status: i32,
}

/// `NMToken`
#[derive(Clone, Message)]
pub struct NodeToken {
    #[prost(message, required, tag = "1")]
    pub node: NodeId,
    #[prost(message, required, tag = "2")]
    pub token: TokenProto,
}

/// `FinishApplicationMasterRequest`
#[derive(Clone, Message)]
pub struct Finish {
    #[prost(string, required, tag = "1")]
    pub diagnostics: String,
    #[prost(int32, required, tag = "3")]
    pub status: i32,
}

/// `FinishApplicationMasterResponse`
#[derive(Clone, Message)]
pub struct Finished {
    #[prost(bool, required, tag = "1")]
    pub is_unregistered: bool,
}

/// `StartContainersRequest`
#[derive(Clone, Message)]
pub struct StartAll {
    #[prost(message, repeated, tag = "1")]
    pub starts: Vec<Start>,
}

/// `StartContainerRequest`
#[derive(Clone, Message)]
pub struct Start {
    #[prost(message, required, tag = "1")]
    pub launch: Launch,
    #[prost(message, required, tag = "2")]
    pub token: TokenProto,
}

/// `StartContainersResponse`
#[derive(Clone, Message)]
pub struct Started {
    #[prost(message, repeated, tag = "3")]
    pub failures: Vec<Failure>,
}

/// `ContainerExceptionMap`
#[derive(Clone, Message)]
pub struct Failure {
    #[prost(message, required, tag = "2")]
    pub thrown: Thrown,
}

/// `SerializedException`
#[derive(Clone, Message)]
pub struct Thrown {
    #[prost(string, required, tag = "1")]
    pub message: String,
    #[prost(string, required, tag = "3")]
    pub class: String,
}

/// `ContainerLaunchContext`
#[derive(Clone, Message)]
pub struct Launch {
    #[prost(message, repeated, tag = "1")]
    pub files: Vec<NamedFile>,
    #[prost(bytes, optional, tag = "2")]
    pub credentials: Option<Vec<u8>>,
    #[prost(string, repeated, tag = "5")]
    pub command: Vec<String>,
}

/// `StringLocalResourceMap`
#[derive(Clone, Message)]
pub struct NamedFile {
    #[prost(string, required, tag = "1")]
    pub name: String,
    #[prost(message, required, tag = "2")]
    pub file: File,
}

/// `LocalResource`
#[derive(Clone, Message)]
pub struct File {
    #[prost(message, required, tag = "1")]
    pub url: Url,
    #[prost(int64, required, tag = "2")]
    pub size: i64,
    #[prost(int64, required, tag = "3")]
    pub modified: i64,
    #[prost(int32, required, tag = "4")]
    pub kind: i32,
    #[prost(int32, required, tag = "5")]
    pub visibility: i32,
}

#[derive(Clone, Message)]
pub struct Url {
    #[prost(string, required, tag = "1")]
    pub scheme: String,
    #[prost(string, required, tag = "2")]
    pub host: String,
    #[prost(int32, optional, tag = "3")]
    pub port: Option<i32>,
    #[prost(string, required, tag = "4")]
    pub path: String,
}
