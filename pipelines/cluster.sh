#!/usr/bin/env bash
# Start one part of a Dask cluster, after `pip install '.[dask]'` in a clone on each machine:
#   cluster.sh scheduler ADDRESS    on the coordinator, with its own address on the cluster's network
#   cluster.sh worker ADDRESS       on each worker, with that same address
# Then add `--scheduler tcp://ADDRESS:8786` to `floodvit batch`.
#
# Every machine must see the inbox, the layers and the output folder at the same paths, as the same user.
# Dask runs code for anyone who can reach its ports: keep them on a private network.
set -euo pipefail
usage="usage: cluster.sh scheduler|worker ADDRESS"
address=${2:?$usage}
port=${PORT:-8786}

case $1 in
scheduler)
  exec dask scheduler --host "$address" --port "$port" --no-dashboard --dashboard-address 127.0.0.1:0
  ;;
worker)
  # One scene may use all of a machine. Dask would give one thread's worker one core, and one core's share of memory.
  cores=$(nproc)
  export OMP_NUM_THREADS=$cores MKL_NUM_THREADS=$cores OPENBLAS_NUM_THREADS=$cores
  exec dask worker "tcp://$address:$port" --nworkers 1 --nthreads 1 --memory-limit 0.9 \
    --no-dashboard --dashboard-address 127.0.0.1:0
  ;;
*)
  echo "$usage" >&2
  exit 2
  ;;
esac
