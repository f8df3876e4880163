#!/bin/sh
python3 -c 'import shop; assert shop.with_tax(999, 19) == 1188; print("OK")' && reward=1
echo "${reward:-0}" > /logs/verifier/reward.txt
