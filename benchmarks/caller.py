"""The gateway benchmark's client: caller.py CALLS [stream]. Prints the median seconds to the first and last token."""

import json
import os
import statistics
import sys
import time
from http.client import HTTPConnection
from urllib.parse import urlsplit

if __name__ == "__main__":
    question, stream = sys.stdin.read(), "stream" in sys.argv
    connection = HTTPConnection(urlsplit(os.environ["OPENAI_BASE_URL"]).netloc)
    headers = {"authorization": f"Bearer {os.environ['OPENAI_API_KEY']}", "content-type": "application/json"}
    firsts, lasts = [], []
    for number in range(int(sys.argv[1])):
        messages = [
            {"role": "system", "content": "Be careful. " * 80},
            {"role": "user", "content": f"{number} {question}"},
        ]
        body = {"model": "mock", "messages": messages, "temperature": 0, "max_tokens": 200, "stream": stream}
        started = time.perf_counter()
        connection.request("POST", "/v1/chat/completions", json.dumps(body), headers)
        response = connection.getresponse()
        assert response.status == 200, response.read()
        firsts.append(min([time.perf_counter() for line in response if b"word" in line]) - started)
        lasts.append(time.perf_counter() - started)
        response.close()
    print(statistics.median(firsts), statistics.median(lasts))
