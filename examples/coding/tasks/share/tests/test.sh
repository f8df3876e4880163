#!/bin/sh
python3 -c 'import shop; assert shop.share(1000, 3) == 333; print("OK")' && reward=1
echo "${reward:-0}" > /logs/verifier/reward.txt
