#!/bin/bash
# cluster.sh [--kerberos] COMMAND...
#
# Runs a command beside HDFS and YARN, with two data nodes and two node managers. They share
# namespaces whose only network is loopback, and all end when the command does. It needs no root.
#
# The command gets HADOOP_CONF_DIR, CLASSPATH for Hadoop's own tools, the servers' log in
# CLUSTER_LOG, and "store" on its PATH. "make test-yarn" fetches the jars.
#
# With --kerberos, all traffic is authenticated and encrypted, and the command runs as alice.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
jars=$(realpath "$here/../../target/tools/minicluster")

if (($$ != 1)); then
    folder=$(mktemp -d)
    trap 'rm -rf "$folder"' EXIT
    unshare --map-root-user --net --uts --pid --mount-proc --kill-child "$0" "$folder" "$@"
    exit
fi

folder=$1
shift
export HADOOP_CONF_DIR=$folder/conf CLUSTER_LOG=$folder/log
export CLASSPATH="$HADOOP_CONF_DIR:$jars/*" PATH=$here:$PATH

# Adds lines of "NAME VALUE" to a file of settings.
site() {
    cat >>"$folder/$1"
    awk 'BEGIN { print "<configuration>" }
        { printf "<property><name>%s</name><value>%s</value></property>\n", $1, $2 }
        END { print "</configuration>" }' "$folder/$1" >"$HADOOP_CONF_DIR/$1.xml"
}

configure() {
    mkdir "$HADOOP_CONF_DIR"
    site core-site <<EOF
fs.defaultFS hdfs://localhost:8020
hadoop.tmp.dir $folder/tmp
EOF
    site hdfs-site <<EOF
dfs.replication 1
dfs.namenode.fs-limits.min-block-size 65536
dfs.ls.limit 10
EOF
    site yarn-site <<EOF
yarn.resourcemanager.hostname localhost
yarn.minicluster.fixed.ports true
yarn.minicluster.use-rpc true
yarn.minicluster.yarn.nodemanager.resource.memory-mb 8192
yarn.nodemanager.disk-health-checker.enable false
yarn.nodemanager.aux-services mapreduce_shuffle
yarn.application.classpath $CLASSPATH
EOF
    site mapred-site <<EOF
mapreduce.framework.name yarn
mapreduce.shuffle.port 0
EOF
    site capacity-scheduler <<EOF
yarn.scheduler.capacity.root.queues default,batch
yarn.scheduler.capacity.root.default.capacity 90
yarn.scheduler.capacity.root.default.user-limit-factor 2
yarn.scheduler.capacity.root.batch.capacity 10
yarn.scheduler.capacity.root.batch.user-limit-factor 10
yarn.scheduler.capacity.maximum-am-resource-percent 1
EOF
    cp "$here/log4j.properties" "$HADOOP_CONF_DIR"
}

secure() {
    local server=hadoop/localhost@EXAMPLE.COM keytab=$folder/servers.keytab
    site core-site <<EOF
hadoop.security.authentication kerberos
hadoop.rpc.protection privacy
EOF
    site hdfs-site <<EOF
dfs.block.access.token.enable true
dfs.encrypt.data.transfer true
dfs.encrypt.data.transfer.cipher.suites AES/CTR/NoPadding
dfs.data.transfer.protection privacy
ignore.secure.ports.for.testing true
dfs.namenode.kerberos.principal $server
dfs.namenode.keytab.file $keytab
dfs.datanode.kerberos.principal $server
dfs.datanode.keytab.file $keytab
EOF
    site yarn-site <<EOF
yarn.resourcemanager.principal $server
yarn.resourcemanager.keytab $keytab
yarn.nodemanager.principal $server
yarn.nodemanager.keytab $keytab
EOF
    site mapred-site <<<'yarn.app.mapreduce.am.staging-dir /user'
    export KRB5_CONFIG=$folder/krb5.conf KRB5CCNAME=$folder/tickets KRB5_CLIENT_KTNAME=$folder/alice.keytab
}

hostname localhost
ip link set lo up
printf '%s\n' '127.0.0.1 localhost' '127.0.0.2 node1' '127.0.0.3 node2' >"$folder/hosts"
mount --bind "$folder/hosts" /etc/hosts
configure
if [[ $1 == --kerberos ]]; then secure && shift; fi

JAVA_HOME=$(dirname "$(dirname "$(realpath "$(command -v java)")")")
export JAVA_HOME
env --chdir="$folder" java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Djava.net.preferIPv4Stack=true \
    -Djava.io.tmpdir="$folder" --add-opens java.base/java.lang=ALL-UNNAMED "$here/MiniCluster.java" "$folder" &>"$CLUSTER_LOG" &
until [[ -e $folder/ready ]]; do
    [[ -e /proc/$! && $SECONDS -lt 180 ]] || { tail -n 40 "$CLUSTER_LOG" >&2 && exit 1; }
    sleep 0.1
done
"$@"
