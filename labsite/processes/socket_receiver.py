"""Runs a module on Windows, where a socket is not inherited but sent, here on standard input.

Among the module's arguments, each socket's number in the supervisor becomes its number here.
"""

import json
import runpy
import socket
import sys

if __name__ == "__main__" and sys.platform == "win32":
    own = {
        number: str(socket.fromshare(bytes.fromhex(share)).detach())
        for number, share in json.load(sys.stdin).items()
    }
    sys.argv = [own.get(argument, argument) for argument in sys.argv[1:]]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
