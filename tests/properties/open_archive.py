"""The ingest and search servicers, kept open in this process so that one example costs
milliseconds.
"""

from contextlib import contextmanager

from gateway_cli.replies.plain_json import plain
from gateway_cli.services import composition
from ingest_worker.servicer import IngestServicer
from threadline.config.data_dir import DataDir
from threadline.rpc.channels import LocalChannel
from threadline.v1 import ingest_pb2, search_pb2
from threadline.v1.ingest_pb2_grpc import IngestServiceStub
from threadline.v1.search_pb2_grpc import SearchServiceStub


class OpenArchive:
    def __init__(self, data, ingest):
        self.ingest = IngestServiceStub(LocalChannel(ingest, raw=True))
        self.search = SearchServiceStub(LocalChannel(composition.local_search(data), raw=True))

    def scan(self, session):
        request = ingest_pb2.ScanRequest(
            environment={"HOME": str(session.home)}, providers=[session.provider]
        )
        return [*self.ingest.Scan(request)][-1].result

    def take_in(self, path):
        return [*self.ingest.Import(ingest_pb2.ImportRequest(path=str(path)))][-1].result

    def shown(self, session_id):
        """The session and its events, without what depends on the archive that holds them."""
        reply = plain(
            self.search.Read(search_pb2.ReadRequest(session=session_id, raw=True, full=True))
        )
        own = ("host", "present_on", "short_id")
        return {name: value for name, value in reply["session"].items() if name not in own} | {
            "events": reply["events"]
        }

    def originals(self, session_id):
        files = []
        for part in self.search.ReadOriginals(search_pb2.ReadOriginalsRequest(session=session_id)):
            if part.HasField("file"):
                files.append([part.file.name, b""])
            files[-1][1] += part.data
        return sorted(files)


@contextmanager
def open_archive(folder):
    data = DataDir.locate(str(folder))
    data.create()
    servicer = IngestServicer(data)
    try:
        servicer.start(resident=False)
        yield OpenArchive(data, servicer)
    finally:
        servicer.stop()
