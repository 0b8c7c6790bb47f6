#!/usr/bin/env bash
# Downloads CIFAR-10's binary version (162 MiB), verifies it and unpacks it.
#
# Usage: download.sh [FOLDER]     FOLDER defaults to data/ beside this script.
#
# CIFAR10_URL names a mirror, or a local copy as file:///PATH. CIFAR10_SHA256
# is the checksum that the archive must have.
set -euo pipefail

url=${CIFAR10_URL:-https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz}
sha256=${CIFAR10_SHA256:-c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd}
folder=${1:-$(dirname "$0")/data}
batches=(data_batch_{1..5}.bin test_batch.bin)
batch_bytes=$((10000 * 3073))

fail() {
  echo "download.sh: $*" >&2
  exit 1
}

# Prints the first batch that the folder $1 lacks or has in another size.
first_bad_batch() {
  local batch
  for batch in "${batches[@]}"; do
    if [[ ! -f $1/$batch || $(wc -c <"$1/$batch") -ne $batch_bytes ]]; then
      echo "$batch"
      return
    fi
  done
}

if [[ $# -gt 1 || $folder == -* ]]; then
  echo "Usage: $0 [FOLDER]" >&2
  exit 2
fi
if [[ -z $(first_bad_batch "$folder") ]]; then
  echo "CIFAR-10 is already in $folder"
  exit 0
fi
command -v curl >/dev/null || fail "curl is missing; install the package curl"

# Files are prepared beside their destination and renamed once they are whole.
mkdir -p "$folder"
staging=$(mktemp -d "$folder/.download-XXXXXX")
trap 'rm -rf "$staging"' EXIT
archive=$staging/archive.tar.gz

echo "Downloading $url"
curl --fail --location --progress-bar --retry 2 --connect-timeout 30 \
  --speed-limit 1000 --speed-time 60 --output "$archive" --url "$url" ||
  fail "cannot download $url; try again, or set CIFAR10_URL to a mirror or to file:///PATH"

found=$(sha256sum <"$archive" | cut -d ' ' -f 1)
[[ $found == "$sha256" ]] ||
  fail "$url has the SHA-256 checksum $found, not $sha256; it is damaged or another file, so try again or use another CIFAR10_URL"

tar -xzf - -C "$staging" --strip-components=1 --no-same-owner <"$archive" ||
  fail "cannot unpack $url; check that $folder has 400 MB free"
bad=$(first_bad_batch "$staging")
[[ -z $bad ]] ||
  fail "$url has no $bad of $batch_bytes bytes; it must be CIFAR-10's binary version"

for batch in "${batches[@]}"; do
  mv -f "$staging/$batch" "$folder/$batch"
done
echo "CIFAR-10 is in $folder"
