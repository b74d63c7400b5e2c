from liverank_stream.cli import run

run()
