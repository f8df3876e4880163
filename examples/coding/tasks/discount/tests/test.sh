#!/bin/sh
python3 -c 'import shop; assert shop.discount(999, 10) == 899; print("OK")' && reward=1
echo "${reward:-0}" > /logs/verifier/reward.txt
