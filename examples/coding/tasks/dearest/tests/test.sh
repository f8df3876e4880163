#!/bin/sh
python3 -c 'import shop; assert (shop.dearest([3, 9]), shop.dearest([])) == (9, 0); print("OK")' && reward=1
echo "${reward:-0}" > /logs/verifier/reward.txt
