//! `s3://` against MinIO. `make test-s3` runs this under `server.sh`.

mod relay;
#[path = "../store/mod.rs"]
mod store;
#[path = "../cli/support.rs"]
mod support;

use relay::Relay;
use store::{JOB, assert_like_local, with_input};
use support::{eventually, quickly};

const ROOT: &str = "s3://data";
const NAMES_PER_PAGE: usize = 1000;

#[test]
fn wrong_keys_a_missing_bucket_and_a_dead_server_are_named() {
    let (sandbox, url) = with_input();
    for (setting, url, cause) in [
        ("AWS_SECRET_ACCESS_KEY=wrong", &*url, "SignatureDoesNotMatch"),
        ("AWS_ACCESS_KEY_ID=nobody", &url, "InvalidAccessKeyId"),
        ("", "s3://absent", "NoSuchBucket"),
        ("AWS_ENDPOINT_URL=http://127.0.0.1:9", &url, "Connection refused"),
        ("AWS_ENDPOINT_URL=localhost", &url, "must look like https://"),
    ] {
        quickly(|| sandbox.fails(&format!("{setting} mr-run {url}/in"), &[cause]));
        quickly(|| sandbox.fails(&format!("{setting} mr-run in -o {url}/out"), &[cause]));
    }
}

#[test]
fn keys_come_from_a_profile_or_its_command() {
    let (sandbox, url) = with_input();
    let profiles = r#"
        printf '[default]\naws_access_key_id = %s\naws_secret_access_key = %s\n' \
            "$AWS_ACCESS_KEY_ID" "$AWS_SECRET_ACCESS_KEY" >credentials
        printf '[profile sso]\ncredential_process = cat keys.json\n' >config
        printf '{"Version": 1, "AccessKeyId": "%s", "SecretAccessKey": "%s", "Expiration": "%s"}' \
            "$AWS_ACCESS_KEY_ID" "$AWS_SECRET_ACCESS_KEY" 2001-01-01T00:00:00+00:00 >keys.json
        unset AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY
        export AWS_CONFIG_FILE=config AWS_SHARED_CREDENTIALS_FILE=credentials"#;
    for profile in ["default", "sso"] {
        sandbox.ok(&format!("{profiles}; AWS_PROFILE={profile} mr-run {url}/in -R 0 | cmp - in/a"));
    }
    sandbox.fails(&format!("{profiles}; AWS_PROFILE=other mr-run {url}/in"), &["no profile"]);
}

#[test]
fn streaming_takes_hadoops_settings_and_keeps_them_from_commands() {
    let (sandbox, url) = with_input();
    let url = url.replace("s3:", "s3a:");
    sandbox.ok(&format!(
        r#"mkdir conf; {{
               echo '<configuration>'
               printf '<property name="fs.s3a.%s" value="%s"/>' connection.ssl.enabled false \
                   endpoint "${{AWS_ENDPOINT_URL#*//}}" \
                   access.key "$AWS_ACCESS_KEY_ID" secret.key "$AWS_SECRET_ACCESS_KEY"
               echo '</configuration>'
           }} >conf/core-site.xml
           HADOOP_CONF_DIR=conf AWS_SECRET_ACCESS_KEY=wrong AWS_ENDPOINT_URL=http://127.0.0.1:9 \
               mr-streaming -input {url}/in -output out -mapper env
           grep -q mapreduce_job_id out/part-00000; ! grep fs_s3a out/part-00000"#
    ));
}

#[test]
fn temporary_keys_need_their_session_token() {
    let (sandbox, url) = with_input();
    let assume_role = r#"
        curl -sf --aws-sigv4 aws:amz:us-east-1:sts -u "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" \
            -d 'Action=AssumeRole&Version=2011-06-15' "$AWS_ENDPOINT_URL/" >role
        field() { grep -oP "<$1>\K[^<]*" role; }
        AWS_ACCESS_KEY_ID=$(field AccessKeyId) AWS_SECRET_ACCESS_KEY=$(field SecretAccessKey)"#;
    let job = format!("mr-run {url}/in -R 0");
    sandbox
        .ok(&format!("{assume_role}; AWS_SESSION_TOKEN=$(field SessionToken) {job} | cmp - in/a"));
    sandbox.fails(&format!("{assume_role}; {job}"), &["InvalidTokenId"]);
}

#[test]
fn over_https_the_server_must_have_a_trusted_certificate() {
    let (sandbox, _) = with_input();
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    sandbox.write("certs/public.der", made.cert.der());
    sandbox.write("certs/private.der", made.signing_key.serialize_der());
    sandbox.ok("cd certs; openssl x509 -inform der <public.der >public.crt
                openssl pkey -inform der <private.der >private.key; mkdir -p ../disk/safe");
    let _server =
        sandbox.start("exec minio server --address 127.0.0.1:9443 --certs-dir certs disk");
    let ready = "curl -sf --cacert certs/public.crt https://127.0.0.1:9443/minio/health/cluster";
    eventually("the server is up", || sandbox.run(ready).status == 0);

    let endpoint = "export AWS_ENDPOINT_URL=https://127.0.0.1:9443";
    sandbox.fails(&format!("{endpoint}; mr-run s3://safe/out"), &["UnknownIssuer"]);
    sandbox.ok(&format!(
        "{endpoint} AWS_CA_BUNDLE=certs/public.crt
         mr-run in -R 0 -o s3://safe/out; mr-run s3://safe/out -R 0 | cmp - in/a"
    ));
}

#[test]
fn the_secret_key_reaches_no_file_message_or_command_line() {
    let (sandbox, url) = with_input();
    let seen = sandbox.path("seen");
    let reducer = format!("cat /proc/$WORKER/{{cmdline,environ}} >{}; false", seen.display());
    let job = format!("mr-run {url}/in -r '{reducer}' --hosts hosts --ssh ./ssh --keep-scratch");
    sandbox.fails(&format!("{job} -o {url}/out 2>messages"), &[]);
    assert!(!sandbox.read("seen").is_empty());
    assert_eq!(sandbox.run(r#"grep -rlF "$AWS_SECRET_ACCESS_KEY" .."#).status, 1);
}

#[test]
fn busy_answers_and_broken_connections_are_retried() {
    let (sandbox, url) = with_input();
    let relay = Relay::start();
    let job = format!("mr-run {url}/in {JOB} --attempts 1 -o {url}/out");
    sandbox.ok(&format!("AWS_ENDPOINT_URL=http://{} {job}", relay.address));
    assert_like_local(&sandbox, &format!("{url}/out"));
    assert!(relay.connections() > 6);
}
