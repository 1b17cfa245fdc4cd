#!/bin/sh
# Runs rustc for cargo. Cargo salts each crate's symbols with a hash that depends on where the
# checkout is. For the BPF target, this puts the package's name and version in its place.
case " $* " in
*" --target bpfel-"*)
    for argument; do
        shift
        case $argument in
        metadata=*) argument="metadata=$CARGO_PKG_NAME-$CARGO_PKG_VERSION" ;;
        esac
        set -- "$@" "$argument"
    done
    ;;
esac
exec "$@"
