#!/bin/sh
python3 -c 'import shop; assert shop.line("Tea", 350) == "Tea: 3.50 EUR"; print("OK")' && reward=1
echo "${reward:-0}" > /logs/verifier/reward.txt
