#!/bin/sh
# The guest's first process. It runs the tests named in /opt/tests, and powers off.
export PATH=/usr/bin:/usr/sbin HOME=/root RTRACE_BINARY=/opt/rtrace

mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mkdir /dev/pts /dev/shm
mount -t devpts devpts /dev/pts
mount -t tmpfs tmpfs /dev/shm
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
chmod 1777 /tmp /var/tmp
busybox ip link set lo up
busybox insmod /opt/overlay.ko

# The console is the first port. Results go to the second, where no kernel message can split a line.
{
    uname -sr
    xargs -a /opt/tests /opt/e2e --exact --color never --test-threads 1
    echo "exit status $?"
} >"/dev/${RESULTS:?}" 2>&1
busybox poweroff -f
