# The first process of a workspace. It runs commands, relays connections to the gateway and lists changed files, all
# over its own standard streams, and ends the workspace when they close. It is in Perl because even the smallest Debian
# and Ubuntu images have that. connection.py describes the frames.
use strict;
use Fcntl;
use Socket;

my ($most_bytes, $most_processes, $folder_to_remove) = @ARGV;
my $is_alone = $$ == 1;    # so every other process that it can see is the workspace's
my (%reading, %writing, %channel_of, %group_of, %known, $listener);
my ($received, $connections, $turns, $limit_passed) = ('', 2**31, 0, '');
mkdir $folder_to_remove, 0700 or die "$folder_to_remove: $!\n" if $folder_to_remove;
$SIG{PIPE} = 'IGNORE';
$SIG{CHLD} = sub { };

sub end {
    stop_all();
    system('rm', '-rf', $folder_to_remove) if $folder_to_remove;
    exit;
}

sub tell_ipm {
    my $frame = pack('a N N/a*', @_);
    while (length $frame) {
        my $sent = syswrite(STDOUT, $frame);
        end() unless defined $sent or $!{EINTR};
        substr($frame, 0, $sent // 0, '');
    }
}

sub stop_all { kill 'KILL', $is_alone ? -1 : map { -$_ } values %group_of }

sub watch {
    my ($channel, $to, %from) = @_;
    fcntl($_, F_SETFL, O_NONBLOCK) for $to, values %from;
    $writing{$channel} = { handle => $to, data => '' };
    $reading{ fileno $from{$_} } = [ $from{$_}, $_, $channel ] for keys %from;
}

sub become {
    my ($name, $group) = split /:/, shift;
    my ($user, $own_group) = ($name =~ /^\d+$/ ? getpwuid $name : getpwnam $name)[ 2, 3 ];
    $user //= $name =~ /^\d+$/ ? $name : die "there is no user named $name\n";
    $group = $group =~ /^\d+$/ ? $group : getgrnam($group // '') // $own_group // 0;
    $) = "$group $group";
    ($(, $<, $>) = ($group, $user, $user);
    die "cannot become $name\n" if $> != $user;
}

sub run {
    my ($channel, $user, $folder, $count, @words) = @_;
    my %variables = map { split /=/, $_, 2 } splice @words, 0, $count;
    pipe(my $input,       my $to_input);
    pipe(my $from_output, my $output);
    pipe(my $from_errors, my $errors);
    my $child = fork // return tell_ipm('X', $channel, 126);
    if (!$child) {
        open STDIN, '<&', $input;
        open STDOUT, '>&', $output;
        open STDERR, '>&', $errors;
        setpgrp;
        $SIG{PIPE} = 'DEFAULT';
        %ENV = %variables;
        become($user) if length $user;
        chdir $folder or die "there is no folder $folder\n";
        exec { $words[0] } @words or print STDERR "$words[0]: command not found\n";
        exit 127;
    }
    ($channel_of{$child}, $group_of{$channel}) = ($channel, $child);
    watch($channel, $to_input, O => $from_output, E => $from_errors);
}

sub open_port {
    my ($channel, $port) = @_;
    $listener = undef;
    socket($listener, PF_INET, SOCK_STREAM, 0) && setsockopt($listener, SOL_SOCKET, SO_REUSEADDR, 1);
    my $works = bind($listener, pack_sockaddr_in($port, INADDR_LOOPBACK)) && listen($listener, 128);
    tell_ipm('X', $channel, $works ? 0 : 1);
}

# Says how many bytes have changed since the last time, and then each path: + is new or changed, and - is gone.
sub list_changes {
    my ($channel, $root, @left_out) = @_;
    my %skip = map { $_ => 1 } @left_out;
    my ($now, $is_first, $bytes, @folders, @changes, %found) = (time, !%known, 0, '');
    $found{''} = 'd';
    while (defined(my $folder = pop @folders)) {
        opendir(my $listing, "$root/$folder") or next;
        for my $name (readdir $listing) {
            my $path = "$folder$name";
            next if $name eq '.' || $name eq '..' || $name eq '__pycache__' || $skip{$path};
            my @status = lstat "$root/$path" or next;
            my $kind = -l _ ? 'l' : -d _ ? 'd' : -f _ ? 'f' : next;
            my $stamp = $kind eq 'd' ? "d@status[2, 4]" : "$kind@status[1, 2, 7, 9, 10]";
            push @folders, "$path/" if $kind eq 'd';
            my $before = delete $known{$path};
            if (!$is_first && $before ne $stamp) {
                push @changes, "-$path" if defined $before && substr($before, 0, 1) ne $kind;
                push @changes, "+$path";
                $bytes += $status[7] if $kind eq 'f';
            }
            # Times are in whole seconds, so a file written just now may change again unseen. Git never edits in place.
            my $is_recent = $kind ne 'd' && abs($now - $status[9]) <= 1 && $path !~ m{(^|/)\.git/};
            $found{$path} = $is_recent ? $kind : $stamp;
        }
    }
    my $listed = join "\0", $bytes, @changes, map { "-$_" } grep { length } keys %known;
    %known = %found;
    tell_ipm('O', $channel, substr($listed, 0, 2**16, '')) while length $listed;
    tell_ipm('X', $channel, 0);
}

sub obey {
    my ($kind, $channel, $data) = @_;
    if ($kind eq 'I') {
        my $stream = $writing{$channel} or return;
        length $data ? ($stream->{data} .= $data) : ($stream->{is_ended} = 1);
        return;
    }
    my @words = split /\0/, $data, -1;
    run($channel, @words)             if $kind eq 'R';
    open_port($channel, @words)       if $kind eq 'L';
    list_changes($channel, @words)    if $kind eq 'C';
    kill 'KILL', -$group_of{$channel} if $kind eq 'K' && $group_of{$channel};
    if ($kind eq 'S') {
        stop_all();
        reap(0);
        tell_ipm('X', $channel, 0);
    }
}

sub pass_on {
    my ($handle, $kind, $channel) = @{ $reading{ $_[0] } or return };
    my $size = sysread($handle, my $data, 2**16);
    return if !defined $size && ($!{EAGAIN} || $!{EINTR});
    tell_ipm($kind, $channel, $data) if $size;
    return $size if $size;
    delete $reading{ $_[0] };
    tell_ipm('X', $channel, 0) if $channel > 2**31;
    return;
}

sub reap {
    while ((my $child = waitpid(-1, $_[0])) > 0) {
        my $code = $? & 127 ? 128 + ($? & 127) : $? >> 8;
        defined(my $channel = delete $channel_of{$child}) or next;
        for my $number (grep { $reading{$_}[2] == $channel } keys %reading) {
            pass_on($number) or last for 1 .. 16;    # what it started may go on writing for ever
        }
        delete $writing{$channel};
        tell_ipm('X', $channel, $limit_passed ? "$code $limit_passed" : $code);
    }
    $limit_passed = '' unless %channel_of;
}

sub hold_to_limits {
    opendir(my $listing, '/proc') or return;
    my ($bytes, @processes) = (0, grep { /^\d+$/ && $_ != 1 } readdir $listing);
    for (@processes) {
        open(my $status, '<', "/proc/$_/status") or next;
        /^Rss(?:Anon|Shmem):\s*(\d+)/ and $bytes += 1024 * $1 for readline $status;
    }
    my $passed = @processes > $most_processes ? 'processes' : $bytes > $most_bytes ? 'memory' : return;
    $limit_passed = $passed;
    stop_all();
}

tell_ipm('X', 0, 0);
while (1) {
    my ($readable, $writable) = ('', '');
    vec($readable, $_, 1) = 1 for 0, keys %reading, $listener ? fileno $listener : ();
    vec($writable, fileno $_->{handle}, 1) = 1 for grep { length $_->{data} || $_->{is_ended} } values %writing;
    my $ready = select($readable, $writable, undef, %channel_of ? 0.02 : 0.2);
    if ($ready > 0) {
        pass_on($_) for grep { vec($readable, $_, 1) } keys %reading;
        for my $channel (grep { vec($writable, fileno $writing{$_}{handle}, 1) } keys %writing) {
            my $stream = $writing{$channel};
            my $sent   = syswrite($stream->{handle}, $stream->{data}, 2**16);
            next if !defined $sent && ($!{EAGAIN} || $!{EINTR});
            substr($stream->{data}, 0, $sent // length $stream->{data}, '');
            next if length $stream->{data} || !$stream->{is_ended};
            shutdown($stream->{handle}, 1);
            delete $writing{$channel};
        }
        if ($listener && vec($readable, fileno $listener, 1) && accept(my $connection, $listener)) {
            tell_ipm('N', ++$connections, '');
            watch($connections, $connection, O => $connection);
        }
        if (vec($readable, 0, 1)) {
            sysread(STDIN, $received, 2**18, length $received) // next or end();
            while (length $received >= 9 && length $received >= (my $size = 9 + unpack('x5 N', $received))) {
                obey(unpack('a N N/a*', substr($received, 0, $size, '')));
            }
        }
    }
    reap(1);
    hold_to_limits() if $is_alone && ++$turns % 10 == 0;
}
