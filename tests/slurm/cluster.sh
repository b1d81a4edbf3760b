#!/bin/bash
# cluster.sh DIR
#
# Starts Slurm on a new bed of hosts: host1 to host3 are its nodes, and host4 has its controller.
# Commands on the bed's driver find it through SLURM_CONF=DIR/shared/slurm.conf. It ends with the bed.
set -euo pipefail

bed=$(realpath -m "$1")
shared=$bed/shared
bed_script=$(dirname "$0")/../ssh/bed.sh
export SLURM_CONF=$shared/slurm.conf PATH=$PATH:/usr/sbin

on() { "$bed_script" on "$bed" "$@"; }

"$bed_script" up "$bed" 4
cat >"$SLURM_CONF" <<EOF
ClusterName=test
SlurmctldHost=host4
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$shared/munge.socket
StateSaveLocation=$bed/own/state
SlurmdSpoolDir=$bed/own/spool
SlurmctldLogFile=$bed/logs/slurmctld
SlurmdLogFile=$bed/logs/%n.slurmd
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=900
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
MessageTimeout=5
SlurmdTimeout=10
KillWait=5
NodeName=host[1-3] CPUs=2 RealMemory=2000
PartitionName=usual Nodes=ALL Default=YES MaxTime=10
PartitionName=urgent Nodes=ALL PriorityTier=2
EOF

mungekey --create --keyfile "$shared/munge.key"
on host4 munged --force --key-file "$shared/munge.key" --socket "$shared/munge.socket" \
    --pid-file /run/munged.pid --seed-file /run/munged.seed --log-file "$bed/logs/munged"
on host4 slurmctld
for node in host1 host2 host3; do on $node slurmd; done
until [[ $(on driver sinfo --noheader --partition=usual --states=idle --format=%D) == 3 ]]; do
    ((SECONDS < 60)) || { tail "$bed"/logs/* >&2 && exit 1; }
    sleep 0.1
done
