"""The store is its owner's alone, so the viewer must not hand it to the machine's other users."""

import os
import socket
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

import headway
from support.viewing import viewing

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="Only root can give a socket to another user.")
NOBODY = 65534


def status_for(user, address):
    url = urlsplit(address)
    with closing(HTTPConnection(url.netloc)) as connection:
        connection.sock = socket.socket()
        os.fchown(connection.sock.fileno(), user, -1)
        connection.sock.connect((url.hostname, url.port))
        connection.request("GET", f"/api/runs?{url.query}")
        return connection.getresponse().status


def test_another_user_needs_the_token():
    headway.run("mastermind", agent="solver", episodes=1)
    with viewing() as address:
        assert status_for(0, address) == 200
        assert status_for(NOBODY, address) == 403
    with viewing("--token") as address:
        assert status_for(NOBODY, address) == 200
