#!/usr/bin/env bash
# Adds up orders by their customer's country. Usage: run.sh ORDERS CUSTOMERS
set -euo pipefail

# A left join keeps the orders of unknown customers, under an empty country.
mr-run --format csv --left "$1" --right "$2" -k customer --right-key id -r ':join left' |
    mr-run --format csv -k country -r ':count :sum amount'
