//! Small text files, as editors and shells save them.

/// An authority's certificate in PEM, whose key was thrown away.
pub const CERTIFICATE: &str = "\
-----BEGIN CERTIFICATE-----
MIIBdTCCARugAwIBAgIUIdAJwX29yJBs+de+fPDEQxIpnFgwCgYIKoZIzj0EAwIw
DzENMAsGA1UEAwwEdGVzdDAgFw0yNjEyMjUyMjQ5MzhaGA8yMTI2MTIwMTIyNDkz
OFowDzENMAsGA1UEAwwEdGVzdDBZMBMGByqGSM49AgEGCCqGSM49AwEHA0IABFMt
Xw85cchmXsKMKuQRofSOyP5+YzKapqNa5muxDiUyLi/AQD340I5+jwap7+DEMddz
Vl5g7NcpvdTXBEsjxvSjUzBRMB0GA1UdDgQWBBRHDT3rOiinDY6zY4RQaz2hBz6D
JTAfBgNVHSMEGDAWgBRHDT3rOiinDY6zY4RQaz2hBz6DJTAPBgNVHRMBAf8EBTAD
AQH/MAoGCCqGSM49BAMCA0gAMEUCIQDC5ihDvGE1fK9ku0WtxR/bOoa0K//v1yxy
kaMpmLj5SAIgN9uqXqAikNIot3rDMF0RgXJiU0Hsf03NGu4AD5uN0Es=
-----END CERTIFICATE-----
";

/// The text with each kind of line end and byte-order mark, in UTF-16, and with blank lines and spaces added.
pub fn as_people_save(text: &str) -> Vec<Vec<u8>> {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let padded = format!("\n\n{}\n", text.replace('\n', " \t\n"));
    let utf16 = |bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(bytes).collect();
    let texts = [text, text.trim_end(), &windows, &windows[3..], &format!("\u{feff}{text}"), &padded].map(Vec::from);
    texts.into_iter().chain([utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]).collect()
}
