# scripts/package fills in the placeholders. The files are already built, so rpmbuild must leave them as they are.
%global __os_install_post %{nil}
%global debug_package %{nil}
%global _build_id_links none
%global _buildhost localhost
# xz and SHA-256 are accepted by every rpm from RHEL 7's on, in FIPS mode too.
%global _binary_payload w6.xzdio
%global _binary_filedigest_algorithm 8

Name: iosat
Version: ${version}
Release: 1
Summary: Disk monitor that compares each device's latency with its baseline
License: MIT, and the licences in /usr/share/doc/iosat/copyright
# The bundled libraries are private, so the package must not offer them to others.
AutoReqProv: no
Requires: libc.so.6(GLIBC_${glibc})(64bit)

%description
iosat says whether a disk is the problem, how bad it is, since when, and who
is causing it. It includes its own Python. The flight recorder runs only after
"systemctl enable --now iosat".

%install
cp -a '${root}/.' '%{buildroot}'

%files
%defattr(-,root,root)
/usr/bin/iosat
/usr/lib/iosat
/usr/lib/systemd/system/iosat.service
/usr/share/bash-completion/completions/iosat
/usr/share/iosat
/usr/share/zsh/*/_iosat
%doc /usr/share/doc/iosat
%doc /usr/share/man/man1/iosat.1.gz

# A scriptlet's argument is the number of versions that remain installed. The history in /var/lib/iosat always stays.
%post
if [ -d /run/systemd/system ]; then systemctl daemon-reload || :; fi

%preun
if [ "$1" = 0 ] && [ -d /run/systemd/system ]; then systemctl --quiet disable --now iosat.service || :; fi

%postun
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
    if [ "$1" != 0 ]; then systemctl try-restart iosat.service || :; fi
fi
