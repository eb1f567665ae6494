import pytest

from lf_perception.errors import InputError
from lf_perception.geometry.rig_file import load_rig, read_without_secrets
from lf_perception.redaction import redact_secrets

from support.scenes import focal_document, rig_document, write_rig

SECRET_SOURCES = {
    "rtsp://admin:s3cret@camera.invalid:554/stream1": "rtsp://***@camera.invalid:554/stream1",
    "rtsp://admin:p@s/s3cret#?@camera.invalid/live": "rtsp://***@camera.invalid/live",
    'rtspsrc location="rtsp://admin:my s3cret@camera.invalid/a" ! appsink': (
        'rtspsrc location="rtsp://***@camera.invalid/a" ! appsink'
    ),
    "souphttpsrc location=http://camera.invalid/video?u=me&p=s3cret ! appsink": (
        "souphttpsrc location=http://camera.invalid/video?*** ! appsink"
    ),
    "rtsp://camera.invalid/user=admin_password=s3cret_channel=1.sdp": "rtsp://camera.invalid/***",
    "rtsps://camera.invalid:7441/Ab12s3cretCd34Ef56?enableSrtp": "rtsps://camera.invalid:7441/***",
    "rtspsrc user-id=admin user-pw=s3cret latency=0 ! appsink": "rtspsrc user-id=*** user-pw=*** latency=0 ! appsink",
    r'srtsrc passphrase = "a \" s3cret" ! appsink': "srtsrc passphrase = *** ! appsink",
}


@pytest.mark.parametrize(("source", "expected"), SECRET_SOURCES.items())
def test_credentials_are_removed_from_text_errors_and_reprs(tmp_path, source, expected):
    assert redact_secrets(source) == redact_secrets(expected) == str(InputError(source)) == expected
    document = rig_document()
    document["cameras"][0]["source"] = source
    rig = load_rig(write_rig(tmp_path, document))
    assert rig.cameras[0].source.address == source
    assert "s3cret" not in repr(rig)


@pytest.mark.parametrize(
    "text",
    ["/dev/v4l/by-path/pci-0000:00:14.0-usb-0:1:1.0-video-index0", "v4l2src io-mode=2 ! appsink", "tcp://host:8786"],
)
def test_text_without_credentials_is_unchanged(text):
    assert redact_secrets(text) == text


@pytest.mark.parametrize(("make_document", "key"), [(rig_document, "cameras"), (focal_document, "planes")])
def test_a_rig_files_copy_has_no_credentials_and_the_same_geometry(tmp_path, make_document, key):
    document = make_document()
    path, copy = write_rig(tmp_path, document), tmp_path / "copy.yaml"
    expected = load_rig(path)
    assert read_without_secrets(path) == path.read_bytes()

    path.write_text(path.read_text() + "# source: rtsp://admin:s3cret@camera.invalid/\n")
    assert b"s3cret" not in read_without_secrets(path)

    for index, entry in enumerate(document[key]):
        entry["source"] = f"rtspsrc location=rtsp://admin:s3cret@camera.invalid/live?channel={index} ! appsink"
    copy.write_bytes(read_without_secrets(write_rig(tmp_path, document)))
    assert "s3cret" not in copy.read_text()
    assert [(camera.topic, camera.position_m, camera.pinhole) for camera in load_rig(copy).cameras] == [
        (camera.topic, camera.position_m, camera.pinhole) for camera in expected.cameras
    ]
