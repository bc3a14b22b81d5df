
#[cfg(not(feature = "os-priority"))]
#[test]
fn low_os_priority_is_refused_without_its_feature() {
    let config: offlane::PoolConfig = toml::from_str("low_os_priority = true").unwrap();
    let error = offlane::Builder::single().config(&config).build().unwrap_err();
    assert_eq!(error.kind(), offlane::BuildErrorKind::NotAllowed);
    assert!(error.to_string().contains("needs offlane's feature `os-priority`"), "{error}");
}
