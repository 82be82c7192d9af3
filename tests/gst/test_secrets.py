"""What a stream's id shows of its address. Nothing is connected to."""

import pytest

from support.pipelines import Pipeline

SAME = None


def stream_id(uri):
    pipeline = Pipeline("cudaurisrc name=camera ! fakesink")
    pipeline.raw.set("camera", "uri", uri)
    return pipeline.raw.get("camera", "stream-id")


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("rtsp://h/a?user=admin&password=Hunter@2024x", "rtsp://h/a?user=admin&password=***"),
        ("rtsp://h:554?password=Hunter@2024x", "rtsp://h:554?password=***"),
        ("rtsp://u:p@h?pwd=Hunter@2024/x", "rtsp://h?pwd=***"),
        ("rtsp://u:p/q@h/a?pwd=Hunter@2024x", "rtsp://h/a?pwd=***"),
        ("rtsp://h/a?password=SEC&RET", "rtsp://h/a?password=***"),
        ("rtsp://h/a?pw=S E#C?R;E/T&&T&channel=2", "rtsp://h/a?pw=***&channel=2"),
        ("rtsp://h/a?pin=123&channel=2", "rtsp://h/a?pin=***&channel=2"),
        (
            "rtsp://h/user=admin&password=a@b&channel=1",
            "rtsp://h/user=admin&password=***&channel=1",
        ),
        (
            "rtsp://h/user=a_password=S_E_channel=2.sdp",
            "rtsp://h/user=a_password=***_channel=2.sdp",
        ),
        ("rtsp://h/a;sessionid=SECRET", "rtsp://h/a;sessionid=***"),
        ("rtsp://u:pass=word@h/a", "rtsp://h/a"),
        ("http://h/a.cgi?loginuse=a&loginpas=123", "http://h/a.cgi?loginuse=a&loginpas=***"),
        ("https://h/a.mp4?sp=r&sig=SECRET", "https://h/a.mp4?sp=r&sig=***"),
        (
            "https://h/a.mp4?X-Amz-Credential=AKIA%2F1&X-Amz-Expires=60&X-Amz-Signature=12",
            "https://h/a.mp4?X-Amz-Credential=***&X-Amz-Expires=60&X-Amz-Signature=***",
        ),
        ("https://h/a.m3u8?hdnts=st=1~hmac=SECRET", "https://h/a.m3u8?hdnts=***"),
        ("https://h/a?x=Hunter2024&y=9f86d081884c7d65", "https://h/a?x=***&y=***"),
        ("https://h/a?u=admin&p=hunter&code=1234", "https://h/a?u=admin&p=***&code=***"),
        ("https://h/a?any_word=SECRET", "https://h/a?any_word=***"),
        ("https://h/a?k=SEC@RET&X&channel=1", "https://h/a?k=***&channel=1"),
        ("https://h/a?0123456789abcdef", "https://h/a?***"),
        ("https://h/a#access_token=SECRET", "https://h/a#access_token=***"),
        ("http://h/a?src=rtsp%3A%2F%2Fu%3ASECRET%40cam", "http://h/a?src=***"),
        ("http://h/a?src=rtsp://u:SECRET@cam/1", "http://***@cam/1"),
        ("rtmp://u:p@ss@h/live/a?user=u&pass=SECRET", "rtmp://h/live/a?user=u&pass=***"),
        ("srt://h:1?passphrase=SEC@RET&latency=2000", "srt://h:1?passphrase=***&latency=2000"),
        ("srt://h:1?streamid=read:gate:u:SEC@RET", "srt://h:1?streamid=read:gate:***"),
        ("srt://h:1?streamid=#!::r=gate,s=SECRET", "srt://h:1?streamid=#!::r=gate,s=***"),
        # What tells two streams apart stays.
        ("rtsp://h/cam/realmonitor?channel=1&subtype=0&unicast=true&proto=Onvif", SAME),
        ("rtsp://h/axis-media/media.amp?videocodec=h264&resolution=640x480", SAME),
        ("rtsp://h/gate?tcp", SAME),
        ("rtsp://[::1]:554/a:b", SAME),
        ("srt://:9000?mode=listener", SAME),
        ("rtsp://h/a?site=north&room=Gate-2&unit=NYC_01&n=1024&group=", SAME),
        ("http://h/api/stream.mjpeg?src=garden&id=4711", SAME),
        ("https://h/date=2024-01-01/a.mp4", SAME),
        ("srt://h:1?streamid=read:gate&mode=caller", SAME),
    ],
)
def test_an_id_has_no_part_of_a_secret(typed, shown):
    assert stream_id(typed) == (shown or typed)


@pytest.mark.parametrize("typed", ["h/a?password=SECRET", "h/a?pw=SECRET", "h/a?k=SECRET", "u:p@h"])
def test_an_address_without_its_scheme_has_no_id(typed):
    assert stream_id(typed) is None


@pytest.mark.parametrize(
    "typed", ["rtsp://u:SECRET%40h/a", "http://u:1SECRET/a", "rtmp://u:SECRET"]
)
def test_a_password_without_its_at_sign_is_not_shown_as_a_port(typed):
    assert stream_id(typed) is None
